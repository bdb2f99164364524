"""Draw a scene with Open3D, in a window or into pixels."""

import ctypes
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from uavlai.errors import UavlaiError
from uavlai.outputs.view.scene import TERRAIN_COLOUR, Scene

KEYS = "Drag to turn, scroll to zoom. Keys 1 to 4 hide or show plants, ground, strays and terrain. Q closes."

_WINDOW_PX, _PICTURE_PX = (1200, 800), (1000, 760)
_FIELD_OF_VIEW_DEG, _ELEVATION_DEG = 30, 28
_INSTEAD = "Or write the points with -o plot.ply, which needs neither Open3D nor a display."
_NO_DISPLAY = f"The window needs a display, and none answers. Save a picture with -o plot.png. {_INSTEAD}"
_NO_OPENGL = f"Open3D could not start OpenGL. On a server, put 'xvfb-run -a' before the command. {_INSTEAD}"


def load_open3d(window: bool) -> Any:
    """The Open3D module, or an error that says how to get it, or a display for the `window`."""
    try:
        import open3d
    except ModuleNotFoundError:
        package = "open3d-cpu" if (sys.platform, platform.machine()) == ("linux", "x86_64") else "open3d"
        raise UavlaiError(
            f'The 3D view needs Open3D. Install it with: pip install {package}\n(or pip install ".[view]" in '
            f"uavlai's source folder). {_INSTEAD}"
        ) from None
    except (ImportError, OSError) as error:
        raise UavlaiError(
            f"Open3D is installed but does not load ({error}). On Debian or Ubuntu, install what it needs "
            f"with: sudo apt install libgl1 libegl1 libgomp1 libusb-1.0-0. {_INSTEAD}"
        ) from None
    if sys.platform == "linux":
        # Open3D's window toolkit tries Wayland first, but this viewer draws only through X11.
        os.environ["XDG_SESSION_TYPE"] = "x11"
        # Without a display, Open3D draws off screen, where a window could never be seen or closed.
        if window and not _display_answers():
            raise UavlaiError(_NO_DISPLAY)
    return open3d


def _display_answers() -> bool:
    x11 = ctypes.CDLL("libX11.so.6")
    x11.XOpenDisplay.restype = ctypes.c_void_p
    if display := x11.XOpenDisplay(None):
        x11.XCloseDisplay(ctypes.c_void_p(display))
    return bool(display)


def show_scene(scene: Scene, title: str) -> None:
    """Open a window, and return once it is closed."""
    with _window(scene, title, _WINDOW_PX, visible=True) as (window, shapes):
        hidden: set[str] = set()

        def toggle(name: str) -> bool:
            change = window.add_geometry if name in hidden else window.remove_geometry
            change(shapes[name], reset_bounding_box=False)
            hidden.symmetric_difference_update({name})
            return True

        for key, name in zip("1234", ("plants", "ground", "strays", "terrain"), strict=True):
            window.register_key_callback(ord(key), lambda _, name=name: name in shapes and toggle(name))
        window.run()


def render_scene(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Two RGB pictures from one viewpoint: with the plants, and without them."""
    with _window(scene, "uavlai", _PICTURE_PX, visible=False) as (window, shapes):
        whole = np.array(window.capture_screen_float_buffer(do_render=True))
        if "plants" in shapes:
            window.remove_geometry(shapes["plants"], reset_bounding_box=False)
        return whole, np.array(window.capture_screen_float_buffer(do_render=True))


@contextmanager
def _window(
    scene: Scene, title: str, size: tuple[int, int], visible: bool
) -> Iterator[tuple[Any, dict[str, Any]]]:
    open3d = load_open3d(visible)
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        window = open3d.visualization.VisualizerWithKeyCallback()
        if not window.create_window(title, *size, visible=visible):
            raise UavlaiError(_NO_OPENGL)
        try:
            shapes = _shapes(open3d, scene)
            for name, shape in shapes.items():
                # The view is not fitted to the strays, or one high return would make the plot tiny.
                window.add_geometry(shape, reset_bounding_box=name != "strays")
            count = sum(len(xyz) for xyz, _ in scene.points.values())
            options = window.get_render_option()
            options.point_size = float(np.clip(400 / np.sqrt(count), 2, 9))
            options.mesh_show_back_face = True
            options.mesh_shade_option = open3d.visualization.MeshShadeOption.Color
            _aim(window.get_view_control())
            yield window, shapes
        finally:
            window.destroy_window()


def _shapes(open3d: Any, scene: Scene) -> dict[str, Any]:
    geometry, triples = open3d.geometry, open3d.utility.Vector3dVector
    ends = scene.outline.reshape(-1, 3)
    pairs = open3d.utility.Vector2iVector(np.arange(len(ends), dtype=np.int32).reshape(-1, 2))
    shapes = {"outline": geometry.LineSet(triples(ends), pairs)}
    for name, (xyz, colours) in scene.points.items():
        if len(xyz):
            shapes[name] = geometry.PointCloud(triples(xyz))
            shapes[name].colors = triples(colours)
    if len(scene.triangles):
        triangles = open3d.utility.Vector3iVector(scene.triangles.astype(np.int32))
        shapes["terrain"] = geometry.TriangleMesh(triples(scene.vertices), triangles)
        shapes["terrain"].compute_vertex_normals().paint_uniform_color(to_rgb(TERRAIN_COLOUR))
    return shapes


def _aim(camera: Any) -> None:
    """Look down from the south, turned a little so that rows along either axis show depth."""
    elevation = np.radians(_ELEVATION_DEG)
    camera.change_field_of_view((_FIELD_OF_VIEW_DEG - camera.get_field_of_view()) / 5)
    camera.set_front([0.5 * np.cos(elevation), -0.866 * np.cos(elevation), np.sin(elevation)])
    camera.set_up([0, 0, 1])
    camera.set_zoom(0.65)
