"""Read a report as a parser does."""

import base64
import io
import json

import pandas as pd
from bs4 import BeautifulSoup

HOSTILE = '=</script><script>console.error("ran")</script><img src=x onerror=alert(1)>\'$x_$'


class Page:
    """`text` by section, the `fields` that the scripts get, and the tables to download by file name."""

    def __init__(self, html):
        self.soup = BeautifulSoup(html, "html.parser")
        self.text = {own["id"]: " ".join(own.get_text(" ").split()) for own in self.soup.find_all("section")}
        self.fields = json.loads(self.soup.find(id="fields").string)
        self.downloads = {
            link["download"]: pd.read_csv(io.BytesIO(base64.b64decode(link["href"].partition(",")[2])))
            for link in self.soup.find_all("a", download=True)
        }

    def pictured(self, sensor):
        """By date, the plots that have a picture from the sensor at this place."""
        field = self.fields[0]
        days = field["gallery"]["sensors"][sensor]["days"]
        return {day: {field["plots"][int(plot)] for plot in plots} for day, plots in days.items()}
