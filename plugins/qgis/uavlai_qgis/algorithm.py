"""Turn a command's form into a Processing algorithm."""

import re
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from qgis import core

from .commands import Command, Input
from .program import run_program

# Enums are named through their type, which QGIS 4 (Qt 6) requires and QGIS 3 allows.
_Types = core.QgsProcessing.SourceType
_Number, _File = core.QgsProcessingParameterNumber, core.QgsProcessingParameterFile
KINDS = {
    "text": core.QgsProcessingParameterString,
    "lines": partial(core.QgsProcessingParameterString, multiLine=True),
    "number": partial(_Number, type=_Number.Type.Double),
    "count": partial(_Number, type=_Number.Type.Integer),
    "flag": partial(core.QgsProcessingParameterBoolean, defaultValue=False),
    "crs": core.QgsProcessingParameterCrs,
    "field": partial(core.QgsProcessingParameterField, parentLayerParameterName="PLOTS"),
    "file": _File,
    "folder": partial(_File, behavior=_File.Behavior.Folder),
    "files": partial(core.QgsProcessingParameterMultipleLayers, layerType=_Types.TypeFile),
    "rasters": partial(core.QgsProcessingParameterMultipleLayers, layerType=_Types.TypeRaster),
    "maps": partial(core.QgsProcessingParameterMultipleLayers, layerType=_Types.TypeRaster),
    "vector": core.QgsProcessingParameterFeatureSource,
    "polygons": partial(core.QgsProcessingParameterFeatureSource, types=[_Types.TypeVectorPolygon]),
    "table": partial(core.QgsProcessingParameterVectorLayer, types=[_Types.TypeVector]),
}
_OVERWRITE = Input("--overwrite", "Replace an existing output", "flag")


def _column_name(layer_name: str) -> str:
    """A layer's name as the start of its columns: letters, digits and _, with a letter first."""
    name = re.sub(r"[^a-z0-9]+", "_", layer_name.lower()).strip("_")
    return (name if name[:1].isalpha() else f"map_{name}")[:40]


class _StoredStyle(core.QgsProcessingLayerPostProcessorInterface):
    """Processing loads a result without its style. Python must hold on to this until QGIS has called it."""

    waiting: ClassVar[list["_StoredStyle"]] = []

    def __init__(self) -> None:
        super().__init__()
        self.waiting.append(self)

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        self.waiting.remove(self)


class Algorithm(core.QgsProcessingAlgorithm):
    def __init__(self, command: Command) -> None:
        super().__init__()
        self.command = command

    def createInstance(self) -> "Algorithm":
        return Algorithm(self.command)

    def name(self) -> str:
        return self.command.name

    def displayName(self) -> str:
        return self.command.title

    def shortHelpString(self) -> str:
        return self.command.help

    def initAlgorithm(self, configuration: Any = None) -> None:
        for row in (*self.command.inputs, _OVERWRITE):
            choice = partial(core.QgsProcessingParameterEnum, options=list(row.kind))
            parameter = KINDS.get(row.kind, choice)(row.name, row.label, optional=not row.required)
            if row.advanced:
                parameter.setFlags(
                    parameter.flags() | core.QgsProcessingParameterDefinition.Flag.FlagAdvanced
                )
            self.addParameter(parameter)
        self.addParameter(core.QgsProcessingParameterFileDestination("OUTPUT", "Output", self.command.output))

    def processAlgorithm(self, parameters: dict, context: Any, feedback: Any) -> dict[str, str]:
        output = self.parameterAsFileOutput(parameters, "OUTPUT", context)
        options, arguments = [f"--output={output}"], []
        for row in (*self.command.inputs, _OVERWRITE):
            if parameters.get(row.name) in (None, "", []):
                continue
            if row.kind == "flag":
                options += [row.option] * self.parameterAsBoolean(parameters, row.name, context)
            elif row.option.startswith("--"):
                options += [
                    f"{row.option}={value}" for value in self._values(row, parameters, context, feedback)
                ]
            else:
                arguments += self._values(row, parameters, context, feedback)
        if not run_program([self.command.name, *options, "--", *arguments], feedback):
            return {}
        ending = Path(output).suffix.lower()
        if ending in (".tif", ".tiff") or (self.command.layer and ending == ".gpkg"):
            details = core.QgsProcessingContext.LayerDetails(Path(output).stem, context.project(), "OUTPUT")
            details.forceName = True
            details.setPostProcessor(_StoredStyle())
            source = f"{output}|layername={self.command.layer}" if self.command.layer else output
            context.addLayerToLoadOnCompletion(source, details)
        return {"OUTPUT": output}

    def _values(self, row: Input, parameters: dict, context: Any, feedback: Any) -> list[str]:
        given = (parameters, row.name, context)
        if isinstance(row.kind, tuple):
            return [row.kind[self.parameterAsEnum(*given)]]
        if row.kind == "rasters":
            return [layer.source() for layer in self.parameterAsLayerList(*given)]
        if row.kind == "maps":
            return [
                f"{_column_name(layer.name())}={layer.source()}"
                for layer in self.parameterAsLayerList(*given)
            ]
        if row.kind == "lines":
            return [line for line in self.parameterAsString(*given).splitlines() if line.strip()]
        if row.kind == "files":
            return self.parameterAsFileList(*given)
        if row.kind == "crs":
            crs = self.parameterAsCrs(*given)
            return [crs.authid() or crs.toWkt()] if crs.isValid() else []
        if row.kind == "count":
            return [str(self.parameterAsInt(*given))]
        if row.kind == "table":
            # The whole file, since the spectra and settings lie in its other layers.
            layer = self.parameterAsVectorLayer(*given)
            if layer is None:
                raise core.QgsProcessingException(f"{row.label}: {parameters[row.name]} cannot be opened.")
            return [
                core.QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())["path"]
            ]
        if row.kind in ("vector", "polygons"):
            return [self._exported(row, parameters, context, feedback)]
        return [self.parameterAsString(*given)]

    def _exported(self, row: Input, parameters: dict, context: Any, feedback: Any) -> str:
        """A file with the layer as the user sees it: its edits, filter, selection and assigned CRS."""
        source = self.parameterAsSource(parameters, row.name, context)
        if source is None:
            raise core.QgsProcessingException(self.invalidSourceError(parameters, row.name))
        # The program repairs self-crossing outlines itself.
        source.setInvalidGeometryCheck(core.QgsFeatureRequest.InvalidGeometryCheck.GeometryNoCheck)
        layer = source.materialize(core.QgsFeatureRequest(), feedback)
        path = core.QgsProcessingUtils.generateTempFilename(f"{row.name.lower()}.gpkg")
        options = core.QgsVectorFileWriter.SaveVectorOptions()
        # A column of the user's called fid must stay an attribute.
        options.layerOptions = ["FID=uavlai_row"]
        error, message, *_ = core.QgsVectorFileWriter.writeAsVectorFormatV3(
            layer, path, context.transformContext(), options
        )
        if error != core.QgsVectorFileWriter.WriterError.NoError:
            raise core.QgsProcessingException(f"{row.label} could not be passed on: {message}")
        return path
