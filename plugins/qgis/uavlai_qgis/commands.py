"""Each command's form: one row per input, naming the option that it becomes."""

from typing import NamedTuple


class Input(NamedTuple):
    """`option` is `--name`, or a bare name for an argument. `kind` is a key of KINDS, or the choices."""

    option: str
    label: str
    kind: str | tuple[str, ...] = "text"
    required: bool = False
    advanced: bool = False

    @property
    def name(self) -> str:
        return self.option.lstrip("-").replace("-", "_").upper()


class Command(NamedTuple):
    """`layer` is the layer of the output that is loaded, if any."""

    name: str
    title: str
    help: str
    inputs: tuple[Input, ...]
    output: str = "GeoPackage (*.gpkg)"
    layer: str | None = "features"


_PRESET = Input("--preset", "Method", ("default", "published"), advanced=True)

COMMANDS = (
    Command(
        "grid",
        "Make a plot grid",
        "Plot polygons from a layer with the trial's four corners, or from an origin and an angle. "
        "Give the numbers of rows and ranges, or a field map.",
        (
            Input("--corners", "The trial's four corners", "vector"),
            Input("--rows", "Rows (plots from left to right)", "count"),
            Input("--ranges", "Ranges (plots from bottom to top)", "count"),
            Input("--plot-size", "Plot width,length (m)"),
            Input("--alleys", "Gaps between rows,ranges (m)"),
            Input("--start", "First plot", ("bottom-left", "bottom-right", "top-left", "top-right")),
            Input("--direction", "Numbers run", ("horizontal", "vertical")),
            Input("--serpentine", "Serpentine order", "flag"),
            Input("--map", "Field map", "file"),
            Input("--book", "Field book", "file"),
            Input("--origin", "Origin X,Y, instead of corners", advanced=True),
            Input("--angle", "Compass direction of the ranges (degrees)", "number", advanced=True),
            Input("--crs", "CRS of the origin", "crs", advanced=True),
            Input("--first", "Number of the first plot", "count", advanced=True),
            Input("--id", "The book's column of plot IDs", advanced=True),
        ),
        layer="plots",
    ),
    Command(
        "extract",
        "Measure a flight",
        "Cover, colour, spectra, heights and plant area index for every plot, from any of the sensors.",
        (
            Input("--plots", "Plots", "polygons", required=True),
            Input("--id", "Column of plot IDs", "field"),
            Input("--rgb", "RGB orthomosaics", "rasters"),
            Input(
                "--cube", "Hyperspectral or multispectral reflectance (one file, or each band's)", "rasters"
            ),
            Input("--camera", "Multispectral camera, such as RedEdge-MX, Altum or Mavic 3M"),
            Input("--las", "Point clouds (LAS, LAZ)", "files"),
            Input("--dsm", "Surface models", "rasters"),
            Input("--dtm", "Bare-soil terrain (raster or cloud)", "file"),
            Input("--raster", "Other one-band maps (each layer's name starts its columns)", "maps"),
            Input("--index", "Further indices, one a line, such as MCARI or mine=N/G", "lines"),
            Input("--texture", "Texture at this ground distance (m), such as 0.05", "number"),
            Input("--date", "Date of the flight (YYYY-MM-DD)"),
            Input("--buffer", "Buffer (m; negative shrinks the plots)", "number"),
            Input("--examples", "Examples that teach the mask (polygons with a class column)", "polygons"),
            Input("--rgb-mask", "Soil removal in RGB", ("auto", "otsu", "none"), advanced=True),
            Input("--wavelengths", "File of wavelengths", "file", advanced=True),
            Input("--reflectance-scale", "Stored value of 100 % reflectance", "number", advanced=True),
            Input("--crs", "CRS of inputs that state none", "crs", advanced=True),
            _PRESET,
            Input("--config", "Settings file", "file", advanced=True),
            Input("--save-layers", "Folder for masks and height models", "folder", advanced=True),
        ),
    ),
    Command(
        "season",
        "Measure a season",
        "All the flights of a season file. Run it again with the same output to measure only what changed.",
        (
            Input("season", "Season file (.toml)", "file", required=True),
            Input("--no-align", "Do not move the plots by each flight's shift", "flag"),
        ),
    ),
    Command(
        "train",
        "Train a model",
        "Fit a model of a trait measured on the ground. The log gives its held-out accuracy.",
        (
            Input("table", "Features", "table", required=True),
            Input("--truth", "Ground truth (CSV, Excel, LAI-2200)", "file"),
            Input("--target", "Trait column, such as lai", required=True),
            Input("--group", "Column whose groups are held out together"),
            Input("--model", "Model", ("auto", "svr", "rfr", "hgbr", "plsr", "fusion", "gpr", "ridge")),
            Input("--until", "Last flight to use (YYYY-MM-DD)", advanced=True),
            Input("--features", "Predictors, as patterns", advanced=True),
            _PRESET,
        ),
        output="uavlai model (*.uavlai)",
        layer=None,
    ),
    Command(
        "predict",
        "Predict a trait",
        "Apply a model to every plot, with a 90 % interval.",
        (
            Input("model", "Model (.uavlai)", "file", required=True),
            Input("table", "Features", "table", required=True),
            Input("--truth", "A few readings from these flights, to recalibrate with", "file"),
        ),
    ),
    Command(
        "trial",
        "Analyse a trial",
        "Genotype values, heritability and treatment effects, corrected for trends in the field. The map "
        "shows corrected plots; the ranks are in the layer genotypes. Give a genotype or a treatment.",
        (
            Input("table", "Features, season, predictions or any table", "table", required=True),
            Input("--genotype", "Column of genotypes"),
            Input("--treatment", "Columns of treatments, with commas"),
            Input("--replicate", "Column of replicates"),
            Input("--block", "Column of blocks"),
            Input("--traits", "Traits, as patterns (all if empty)"),
            Input("--truth", "More traits, or the field book", "file"),
            Input("--figures", "Folder for figures", "folder"),
            Input("--row", "Column of the plots' rows", advanced=True),
            Input("--column", "Column of the plots' columns", advanced=True),
            Input("--whole-plot", "Treatments on whole plots", advanced=True),
            Input("--no-spatial", "Ignore the positions", "flag", advanced=True),
        ),
        output="GeoPackage (*.gpkg);;Excel (*.xlsx);;CSV (*.csv)",
    ),
)

_FLIGHT = next(command.inputs for command in COMMANDS if command.name == "extract")
COMMANDS += (
    Command(
        "map",
        "Map a field",
        "Cover, height and indices in square cells, with no plots. With a model, also a trait such as LAI.",
        (
            *(row for row in _FLIGHT if row.option not in ("--plots", "--id", "--buffer", "--save-layers")),
            Input("--boundary", "Boundary of the field", "polygons"),
            Input("--cell", "Cell size (m; 1 if empty)", "number"),
            Input("--model", "Model (.uavlai)", "file"),
            Input("--window", "Side of the model's windows (m)", "number", advanced=True),
        ),
        output="GeoTIFF (*.tif)",
        layer=None,
    ),
)
