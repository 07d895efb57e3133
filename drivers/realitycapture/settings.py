"""The program's settings. They outlast a run, so each that matters is set every time.

The keys are those of the page "Keys and Values" in the program's help, with its spelling.
"""

APPLICATION = {
    "appQuitOnError": "true",
    "appAutoSaveMode": "false",
    "appIncSubdirs": "false",
    "appCacheImageMetadata": "false",
    "appCacheLocation": "Custom",
    "appAutoClearCache": "0",  # empty it on exit
    "operationLog": "false",  # usage data for the program's maker
}

# These are the program's defaults, except that positions in the photos' EXIF data are not used.
RECONSTRUCTION = {
    "sfmFeatureDetectionQuality": "High",
    "sfmMaxFeaturesPerMpx": "10000",
    "sfmMaxFeaturesPerImage": "40000",
    "sfmImagesOverlap": "Medium",
    "sfmImageDownscaleFactor": "1",
    "sfmMaxFeatureReprojectionError": "2.0",
    "sfmEnableCameraPrior": "false",
    "sfmControPointImageMeasAccuracy": "2.0",
    "sfmForceComponentRematch": "false",
    "sfmPreselectorFeatures": "10000",
    "sfmDetectorSensitivity": "Medium",
    "sfmMergeGeoreferencedComponents": "false",
    "sfmDistortionModel": "Brown3",
    "MvsGeometryGpuAccel": "true",
    "MvsGeometryMarginStyle": "false",
    "MvsDepthMapsLibVersion": "1",
    "PrecomputeDepthmaps": "false",
    "mvsMinSampleDistance": "0.0",
    "mvsMaxVertexCountInPart": "5000000",
    "mvsDecimationFactor": "1.0",
    "mvsAdaptiveBlendingStart": "0.45",
    "mvsSmoothingWeight": "1.5",
    "mvsDefaultGroupingFactor": "1.0",
    "mvsLowTextureGroupingFactor": "0.25",
    "mvsDefaultNoiseFactor": "1.0",
    "mvsLowTextureNoiseFactor": "2.0",
    "mvsFilteringRadius": "3.0",
    "mvsFilteringStrength": "2",
}
