"""The scene inside the simulated RealityCapture.

It reconstructs nothing. It learns each photo's heap and true angle from the simulated camera's
comment, aligns those that overlap, and exports that heap's mesh. Without three control points the
scale is arbitrary, and nothing says so.
"""

import io
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surfgrade.analysis.surfaces import Mesh, grid_triangles
from surfgrade.protocols.photo_files import jpeg_in
from surfgrade.simulators.heaps import AXIS_MM
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Scene, projection, scene_of

UNEXPECTED, _NO_SUCH = 0x8000FFFF, 0x80070057
_WIDEST_GAP_DEG = 30
_ARBITRARY_SCALE = 0.0371
_XMP = """\
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description xmlns:xcr="http://www.capturingreality.com/ns/xcr/1.1#" xcr:Version="3"
    xcr:FocalLength35mm="{0}" xcr:PrincipalPointU="{1}" xcr:PrincipalPointV="{2}">
   <xcr:Rotation>{3}</xcr:Rotation>
   <xcr:Position>{4}</xcr:Position>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


class Failure(Exception):
    """Its arguments are a result code and a text."""


@dataclass(frozen=True, slots=True, eq=False)
class _Image:
    path: Path
    scene: Scene
    size_px: tuple[int, int]
    mask: NDArray[np.uint8] | None

    @property
    def camera(self) -> NDArray[np.float64]:
        return projection(self.scene.angle_deg, Optics(self.size_px[0]))


class Project:
    def __init__(self, fault: str | None, wine_drive: str | None) -> None:
        self._fault, self._wine_drive = fault, wine_drive
        self.new_scene()

    def new_scene(self) -> None:
        self._images: list[_Image] = []
        self._components: list[list[_Image]] = []
        self._selected: list[_Image] = []
        self._points: dict[str, list[float]] = {}
        self._markers: dict[str, tuple[float, float]] = {}
        self._images_selected = self._has_region = self._uses_masks = False
        self._least_component = 5
        self._model: Mesh | None = None

    def path(self, name: str) -> Path:
        if self._wine_drive:
            is_windows = name.startswith(f"{self._wine_drive}:\\") and "/" not in name
            name = name[2:].replace("\\", "/") if is_windows else f"wine:{name}"
        if not Path(name).is_absolute():
            raise Failure(_NO_SUCH, f"path not found: {name}")
        return Path(name)

    def existing(self, name: str) -> Path:
        if not (path := self.path(name)).exists():
            raise Failure(_NO_SUCH, f"path not found: {name}")
        return path

    def add_folder(self, folder: str) -> None:
        for path in sorted(self.existing(folder).iterdir()):
            jpeg = path.suffix.lower() in (".jpg", ".nef") and jpeg_in(path.read_bytes())
            if jpeg and (scene := scene_of(jpeg)):
                size, layer = Image.open(io.BytesIO(jpeg)).size, Path(f"{path}.mask.png")
                mask = np.asarray(Image.open(layer)) if layer.exists() else None
                if mask is not None and mask.shape != size[::-1]:
                    raise Failure(UNEXPECTED, f"{layer.name} is not the size of its image")
                self._images.append(_Image(path, scene, size, mask))

    def select_images(self, selected: bool) -> None:
        self._images_selected = selected

    def edit_selection(self, assignment: str) -> None:
        if not self._images_selected or assignment not in (f"inpMaskOpts={n}" for n in range(4)):
            raise Failure(UNEXPECTED, f"cannot apply {assignment}")
        self._uses_masks = assignment[-1] in "13"

    def import_points(self, file: str, parameters: str | None = None) -> None:
        self._entries(parameters)
        for name, *place in map(shlex.split, self.existing(file).read_text().splitlines()):
            if len(place) != 3:
                raise Failure(UNEXPECTED, f"cannot parse control point {name}")
            self._points[name] = [float(number) for number in place]

    def detect_markers(self, parameters: str | None = None) -> None:
        if self._entries(parameters).get("markerType") == "AprilTag36h11":
            seen = (marker for image in self._images[:1] for marker in image.scene.mat.markers)
            self._markers = {f"36h11:{marker.id:03x}": marker.centre_mm for marker in seen}

    def align(self, *_: str) -> None:
        """Runs of overlapping views of one heap. A repeated view has no baseline."""
        views = {(i.scene.heap.seed, round(i.scene.angle_deg % 360, 1)): i for i in self._images}
        runs: list[list[_Image]] = []
        last = None
        for number, (seed, angle_deg) in enumerate(sorted(views)):
            is_apart = last is None or seed != last[0] or angle_deg - last[1] > _WIDEST_GAP_DEG
            if is_apart or (self._fault == "split_alignment" and number == 2 * len(views) // 3):
                runs.append([])
            runs[-1].append(views[last := (seed, angle_deg)])
        self._components = [run for run in runs if len(run) >= 3]

    def select_largest(self) -> None:
        self._selected = max(self._components, key=len, default=[])

    def set_least_component(self, cameras: str) -> None:
        self._least_component = int(cameras)

    def export_xmp(self) -> None:
        large = (run for run in self._components if len(run) >= self._least_component)
        for image in (image for run in large for image in run if not self._images_selected):
            lens, side_px = Optics(image.size_px[0]).lens, max(image.size_px)
            pose = np.linalg.solve(lens, image.camera)
            position = -pose[:, :3].T @ pose[:, 3] * self._scale()
            numbers = (
                " ".join(map(str, each.ravel().tolist())) for each in (pose[:, :3], position)
            )
            offset = (lens[:2, 2] - np.divide(image.size_px, 2)) / side_px
            text = _XMP.format(36 * lens[0, 0] / side_px, *offset, *numbers)
            image.path.with_suffix(".xmp").write_text(text)

    def export_measurements(self, file: str, parameters: str | None = None) -> None:
        self._entries(parameters)
        with self.path(file).open("w", newline="\r\n") as table:
            for image in self._selected:
                for name, (x, y) in self._markers.items():
                    u, v, w = image.camera @ [x, y, 0, 1]
                    u, v, (width, height) = u / w, v / w, image.size_px
                    mask = image.mask if self._uses_masks else None
                    if (
                        0 <= u < width
                        and 0 <= v < height
                        and (mask is None or mask[int(v), int(u)])
                    ):
                        table.write(f"{image.path}, {name}, {u:.2f}, {v:.2f}\n")

    def set_region(self, file: str | None = None) -> None:
        if file:
            region = ElementTree.parse(self.existing(file)).getroot()
            sides = [float(side) for side in region.attrib["widthHeightDepth"].split()]
            if (
                region.find("Header[@magic='5395016']") is None
                or len(sides) != 3
                or min(sides) <= 0
            ):
                raise Failure(UNEXPECTED, f"{file} is no reconstruction region")
        self._has_region = bool(self._selected)

    def calculate_model(self) -> None:
        if not self._has_region:
            raise Failure(_NO_SUCH, "[err:5605] no component with a reconstruction region")
        mesh = self._selected[0].scene.heap.scanned()
        self._model = replace(mesh, vertices=mesh.vertices * self._scale(), unit_mm=None)

    def simplify(self, triangles: str) -> None:
        model, side = self._selected_model(), len(AXIS_MM)
        if not triangles.isdecimal() or not int(triangles):
            raise Failure(UNEXPECTED, f"bad triangle count {triangles}")
        stride = int(np.ceil(np.sqrt(len(model.triangles) / int(triangles))))
        grid = model.vertices.reshape(side, side, 3)[::stride, ::stride]
        self._model = replace(
            model, vertices=grid.reshape(-1, 3), triangles=grid_triangles(*grid.shape[:2])
        )

    def export_model(self, file: str, parameters: str | None = None) -> None:
        from surfgrade.analysis.formats import ply

        model, path = self._selected_model(), self.path(file)
        if " " in path.name or not path.name.isascii() or path.suffix != ".ply":
            raise Failure(UNEXPECTED, f"cannot export a model as {path.name}")
        # The last-used preset, here one that scales by 100, fills in what the file leaves out.
        entries = {} if self._fault == "scaled_export" else self._entries(parameters)
        scale = [float(entries.get(f"MvsExportScale{axis}", 100)) for axis in "XYZ"]
        if self._fault != "no_mesh":
            ply.write(path, replace(model, vertices=model.vertices * scale))
        if self._fault == "cut_mesh":
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    def _scale(self) -> float:
        names = sorted(self._points.keys() & self._markers.keys())
        if len(names) < 3 or self._fault == "lost_scale":
            return _ARBITRARY_SCALE
        given, true = ([places[name] for name in names] for places in (self._points, self._markers))
        return float(np.sqrt(np.var(given, axis=0).sum() / np.var(true, axis=0).sum()))

    def _selected_model(self) -> Mesh:
        if self._model is None:
            raise Failure(_NO_SUCH, "[err:5601] no model")
        return self._model

    def _entries(self, file: str | None) -> dict[str, str]:
        if file is None:
            return {}
        root = ElementTree.parse(self.existing(file)).getroot()
        if root.tag != "Configuration":
            raise Failure(UNEXPECTED, f"{file} is not a parameter file")
        return {entry.attrib["key"]: entry.attrib["value"] for entry in root}
