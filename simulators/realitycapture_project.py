"""The scene inside the simulated RealityCapture.

It reconstructs nothing. It learns each photo's heap and true angle from the simulated camera's
comment, aligns those that overlap, and exports that heap's mesh. Without three control points the
scale is arbitrary, and nothing says so.
"""

import io
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surfgrade.analysis.surfaces import Mesh, grid_triangles
from surfgrade.lazy import lazy_module
from surfgrade.photo_files import jpeg_in
from surfgrade.simulators.heaps import AXIS_MM
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Scene, projection, scene_of

if TYPE_CHECKING:
    from surfgrade.analysis.formats import ply
else:
    ply = lazy_module("surfgrade.analysis.formats.ply")

UNEXPECTED = 0x8000FFFF  # result codes
_NO_SUCH = 0x80070057
_LEAST_VIEWS = 3  # of a component
_LEAST_CONTROL_POINTS = 3
_WIDEST_GAP_DEG = 30
_ARBITRARY_SCALE = 0.0371
_SENSOR_MARGIN_PX = 20  # a D810's sensor data is 7380 points wide, and its preview 7360
_XMP_FRAME = "3"
_SINE = np.sin(np.radians(3))
_COSINE = np.cos(np.radians(3))
_TILT = np.array([[1, 0, 0], [0, _COSINE, -_SINE], [0, _SINE, _COSINE]])
_XMP = """\
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description xmlns:xcr="http://www.capturingreality.com/ns/xcr/1.1#" xcr:Version="3"
    xcr:FocalLength35mm="{focal_mm}" xcr:PrincipalPointU="{u}" xcr:PrincipalPointV="{v}">
   <xcr:Rotation>{rotation}</xcr:Rotation>
   <xcr:Position>{position}</xcr:Position>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


class Failure(Exception):
    """A command has failed, with the result code that RealityCapture would give."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code


@dataclass(frozen=True, slots=True, eq=False)
class _Image:
    """A photo in the project."""

    path: Path
    scene: Scene
    size_px: tuple[int, int]
    mask: NDArray[np.uint8] | None

    @property
    def camera(self) -> NDArray[np.float64]:
        """The true projection from the mat's frame to pixels."""
        return projection(self.scene.angle_deg, Optics(self.size_px[0]))


class Project:
    """The state of one run, with a method for each command. Errors are raised as Failure."""

    def __init__(self, fault: str | None, wine_drive: str | None, settings: dict[str, str]) -> None:
        self._settings = settings
        self._fault = fault
        self._wine_drive = wine_drive
        self.new_scene()

    def new_scene(self) -> None:
        """Forget all images and results."""
        self._images: list[_Image] = []
        self._components: list[list[_Image]] = []
        self._selected: list[_Image] = []
        self._points: dict[str, list[float]] = {}
        self._markers: dict[str, tuple[float, float]] = {}
        self._images_selected = False
        self._has_region = False
        self._region_side: float | None = None
        self._uses_masks = False
        self._least_component = 5
        self._model: Mesh | None = None

    def path(self, name: str) -> Path:
        """The file that an argument names. It must be absolute, and under Wine a Windows path."""
        if self._wine_drive:
            is_windows = name.startswith(f"{self._wine_drive}:\\") and "/" not in name
            name = name[2:].replace("\\", "/") if is_windows else f"wine:{name}"
        if not Path(name).is_absolute():
            raise Failure(_NO_SUCH, f"path not found: {name}")
        return Path(name)

    def existing(self, name: str) -> Path:
        """As `path`, for a file that must exist."""
        path = self.path(name)
        if not path.exists():
            raise Failure(_NO_SUCH, f"path not found: {name}")
        return path

    def add_folder(self, folder: str) -> None:
        """Add the simulated photos in a folder, with their masks."""
        for path in sorted(self.existing(folder).iterdir()):
            if path.suffix.lower() not in (".jpg", ".nef"):
                continue
            jpeg = jpeg_in(path.read_bytes())
            scene = scene_of(jpeg) if jpeg else None
            if jpeg and scene:
                size_px = Image.open(io.BytesIO(jpeg)).size
                mask = _mask_of(path, _decoded_size(path, size_px))
                self._images.append(_Image(path, scene, size_px, mask))

    def select_images(self, selected: bool) -> None:
        """Select all images, or none."""
        self._images_selected = selected

    def edit_selection(self, assignment: str) -> None:
        """Set how the images' masks are used. Options 1 and 3 use them in the alignment."""
        if not self._images_selected or assignment not in (f"inpMaskOpts={n}" for n in range(4)):
            raise Failure(UNEXPECTED, f"cannot apply {assignment}")
        self._uses_masks = assignment[-1] in "13"

    def import_points(self, file: str, parameters: str | None = None) -> None:
        """Read the control points: a name, x, y and z on each line."""
        self._entries(parameters)
        for name, *place in map(shlex.split, self.existing(file).read_text().splitlines()):
            if len(place) != 3:
                raise Failure(UNEXPECTED, f"cannot parse control point {name}")
            self._points[name] = [float(number) for number in place]

    def detect_markers(self, parameters: str | None = None) -> None:
        """Find all of the mat's markers, if the right kind is asked for."""
        if self._entries(parameters).get("markerType") == "AprilTag36h11":
            seen = self._images[0].scene.mat.markers if self._images else ()
            self._markers = {f"36h11:{marker.id:03x}": marker.centre_mm for marker in seen}

    def align(self, *_: str) -> None:
        """Make a component of each run of overlapping views of one heap.

        A repeated view has no baseline, so it counts once.
        """
        views = {}
        for image in self._images:
            views[image.scene.heap.seed, round(image.scene.angle_deg % 360, 1)] = image
        split_at = 2 * len(views) // 3 if self._fault == "split_alignment" else None
        runs: list[list[_Image]] = []
        last_seed = None
        last_angle_deg = 0.0
        for number, (seed, angle_deg) in enumerate(sorted(views)):
            is_apart = seed != last_seed or angle_deg - last_angle_deg > _WIDEST_GAP_DEG
            if is_apart or number == split_at:
                runs.append([])
            runs[-1].append(views[seed, angle_deg])
            last_seed = seed
            last_angle_deg = angle_deg
        self._components = [run for run in runs if len(run) >= _LEAST_VIEWS]

    def select_largest(self) -> None:
        """Select the component with the most images."""
        self._selected = max(self._components, key=len, default=[])

    def set_least_component(self, cameras: str) -> None:
        """Set how many images a component needs to be exported."""
        self._least_component = int(cameras)

    def export_xmp(self) -> None:
        """Write each camera's pose beside its photo. While images are selected, none is written."""
        if self._images_selected:
            return
        for component in self._components:
            if len(component) >= self._least_component:
                for image in component:
                    image.path.with_suffix(".xmp").write_text(self._xmp(image))

    def export_selected_xmp(self) -> None:
        """Write the poses of the selected component. These files are numbered, and not named."""
        for number, image in enumerate(self._selected):
            image.path.with_name(f"{number:05d}.xmp").write_text(self._xmp(image))

    def export_measurements(self, file: str, parameters: str | None = None) -> None:
        """Write where each marker is seen in each image of the selected component."""
        self._entries(parameters)
        with self.path(file).open("w", newline="\r\n") as table:
            for image in self._selected:
                for name, (x, y) in self._markers.items():
                    projected = image.camera @ [x, y, 0, 1]
                    u, v = projected[:2] / projected[2]
                    if self._is_visible(image, u, v):
                        table.write(f"{image.path}, {name}, {u:.2f}, {v:.2f}\n")

    def set_region(self, file: str | None = None) -> None:
        """Set the reconstruction region, from a file or automatically. It needs a component."""
        if file:
            region = ElementTree.parse(self.existing(file)).getroot()
            sides = [float(side) for side in region.attrib["widthHeightDepth"].split()]
            has_header = region.find("Header[@magic='5395016']") is not None
            if not has_header or len(sides) != 3 or min(sides) <= 0:
                raise Failure(UNEXPECTED, f"{file} is no reconstruction region")
            self._region_side = sides[0]
        self._has_region = bool(self._selected)

    def calculate_model(self) -> None:
        """Take the true mesh of the heap in the selected component."""
        if not self._has_region:
            raise Failure(_NO_SUCH, "[err:5605] no component with a reconstruction region")
        mesh = self._selected[0].scene.heap.scanned()
        self._model = replace(mesh, vertices=mesh.vertices * self._scale(), unit_mm=None)

    def simplify(self, triangles: str) -> None:
        """Thin out the mesh's grid, until it has about this many triangles or fewer."""
        model = self._selected_model()
        side = len(AXIS_MM)
        if not triangles.isdecimal() or not int(triangles):
            raise Failure(UNEXPECTED, f"bad triangle count {triangles}")
        stride = int(np.ceil(np.sqrt(len(model.triangles) / int(triangles))))
        stride *= max(1, round(float(self._settings.get("mvsDecimationFactor", 1))))
        grid = model.vertices.reshape(side, side, 3)[::stride, ::stride]
        if self._region_side:
            grid = _with_mat(grid, self._region_side / 2)
        self._model = replace(
            model, vertices=grid.reshape(-1, 3), triangles=grid_triangles(*grid.shape[:2])
        )

    def export_model(self, file: str, parameters: str | None = None) -> None:
        """Write the mesh as PLY."""
        model = self._selected_model()
        path = self.path(file)
        if " " in path.name or not path.name.isascii() or path.suffix != ".ply":
            raise Failure(UNEXPECTED, f"cannot export a model as {path.name}")
        # The last-used preset, here one that scales by 100, fills in what the file leaves out.
        entries = {} if self._fault == "scaled_export" else self._entries(parameters)
        scale = [float(entries.get(f"MvsExportScale{axis}", 100)) for axis in "XYZ"]
        vertices = model.vertices * scale
        is_xmp_frame = entries.get("MvsExportcoordinatesystemtype") == _XMP_FRAME
        if not is_xmp_frame or self._fault in ("tilted_export", "lost_frame"):
            vertices = vertices @ _TILT.T  # the program's grid plane need not be the mat
        if self._fault != "no_mesh":
            ply.write(path, replace(model, vertices=vertices))
        if self._fault == "cut_mesh":
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])

    def _xmp(self, image: _Image) -> str:
        axes = _TILT if self._fault == "lost_frame" else np.eye(3)
        return _xmp_of(image, self._scale(), axes)

    def _is_visible(self, image: _Image, u: float, v: float) -> bool:
        width, height = image.size_px
        if not (0 <= u < width and 0 <= v < height):
            return False
        if self._uses_masks and image.mask is not None:
            return bool(image.mask[int(v), int(u)])
        return True

    def _scale(self) -> float:
        """The scale that the control points give to the scene."""
        names = sorted(self._points.keys() & self._markers.keys())
        if len(names) < _LEAST_CONTROL_POINTS or self._fault == "lost_scale":
            return _ARBITRARY_SCALE
        given = [self._points[name] for name in names]
        true = [self._markers[name] for name in names]
        return float(np.sqrt(np.var(given, axis=0).sum() / np.var(true, axis=0).sum()))

    def _selected_model(self) -> Mesh:
        if self._model is None:
            raise Failure(_NO_SUCH, "[err:5601] no model")
        return self._model

    def _entries(self, file: str | None) -> dict[str, str]:
        """The keys and values in a parameter file."""
        if file is None:
            return {}
        root = ElementTree.parse(self.existing(file)).getroot()
        if root.tag != "Configuration":
            raise Failure(UNEXPECTED, f"{file} is not a parameter file")
        return {entry.attrib["key"]: entry.attrib["value"] for entry in root}


def _with_mat(grid: NDArray[np.float64], half_side: float) -> NDArray[np.float64]:
    """Add the flat mat around the heap's grid, as long triangles up to the region's edge."""
    if half_side <= np.abs(grid[..., :2]).max():
        return grid
    grid = np.pad(grid, ((1, 1), (1, 1), (0, 0)), mode="edge")
    grid[:, [0, -1], 0] = (-half_side, half_side)
    grid[[0, -1], :, 1] = [[-half_side], [half_side]]
    grid[:, [0, -1], 2] = 0
    grid[[0, -1], :, 2] = 0
    return grid


def _decoded_size(photo: Path, preview_px: tuple[int, int]) -> tuple[int, int]:
    """What the real program makes of a raw file is not known, so this takes the harder case."""
    width, height = preview_px
    return (width + _SENSOR_MARGIN_PX, height) if photo.suffix.lower() == ".nef" else preview_px


def _mask_of(photo: Path, size_px: tuple[int, int]) -> NDArray[np.uint8] | None:
    file = Path(f"{photo}.mask.png")
    if not file.exists():
        return None
    mask = np.asarray(Image.open(file))
    if mask.shape != size_px[::-1]:
        raise Failure(UNEXPECTED, f"{file.name} is not the size of its image")
    return mask


def _xmp_of(image: _Image, scale: float, axes: NDArray[np.float64]) -> str:
    lens = Optics(image.size_px[0]).lens
    side_px = max(image.size_px)
    pose = np.linalg.solve(lens, image.camera)
    rotation = pose[:, :3] @ axes.T
    position = -rotation.T @ pose[:, 3] * scale
    u, v = (lens[:2, 2] - np.divide(image.size_px, 2)) / side_px
    return _XMP.format(
        focal_mm=36 * lens[0, 0] / side_px,
        u=u,
        v=v,
        rotation=" ".join(map(str, rotation.ravel().tolist())),
        position=" ".join(map(str, position.tolist())),
    )
