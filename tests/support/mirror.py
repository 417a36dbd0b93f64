"""The open covariate services on 127.0.0.1, with files that are generated as they are asked for."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyproj
import rasterio
import shapely
from rasterio.transform import from_origin

SEARCH = "https://earth-search.aws.element84.com/v1/search"
NEW, OLD = "sentinel-2-c1-l2a", "sentinel-2-l2a"
BUCKETS = {
    NEW: "e84-earth-search-sentinel-data.s3.us-west-2.amazonaws.com/sentinel-2-c1-l2a",
    OLD: "sentinel-cogs.s3.us-west-2.amazonaws.com/sentinel-s2-l2a-cogs",
}
FILES = {"blue": "B02", "green": "B03", "red": "B04", "nir": "B08"}
FILES |= {"swir16": "B11", "swir22": "B12", "scl": "SCL"}
FOREST = np.array([0.02, 0.05, 0.03, 0.35, 0.15, 0.07])
SOIL = np.array([0.11, 0.14, 0.18, 0.25, 0.33, 0.29])
PAGE = 3


def elevation(longitude, latitude):
    """Linear within each half of the world, so that interpolation is exact and any shift shows."""
    return 500 + 900 * ((longitude + 90) % 180 - 90) + 700 * latitude


def land_cover(longitude, latitude):
    return np.array([10, 40, 30])[
        (np.floor(longitude * 10) + np.floor(latitude * 10)).astype(int) % 3
    ]


def climate(number, longitude, latitude):
    return number + 3 * ((longitude + 90) % 180 - 90) + 2 * latitude


def to_degrees(crs, x, y):
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)


def centres(transform, shape):
    rows, columns = np.indices(shape)
    return transform * (columns + 0.5, rows + 0.5)


def is_field(longitude):
    """Strips of 0.02°, between forests."""
    return np.floor(longitude * 50) % 2 == 0


def reflectance(longitude, latitude, is_ploughed):
    """(band, row, column), with a gradient that shows a shift."""
    spectra = np.where(
        is_field(longitude) & is_ploughed, SOIL[:, None, None], FOREST[:, None, None]
    )
    return spectra + 0.02 * np.sin(latitude * 40) ** 2


class Mirror:
    """`coarse` makes the cells of the DEM and the land cover that many times their real size.

    `faults` maps a part of a path to what its next requests meet: a status, `cut`, `stall`,
    `whole`, or an address to redirect to. Paths with a part in `absent` do not exist.
    """

    def __init__(self, folder, coarse=10, block=128):
        self.folder, self.coarse, self.block = folder, coarse, block
        self.prefix, self.delay, self.tiff = "", 0, {"driver": "COG"}
        self.faults, self.absent, self.items, self.elevation = {}, [], [], elevation
        self.requests, self.searches, self.sent = [], [], []
        self.running = self.most_running = 0
        self.lock, self.stopping = threading.RLock(), threading.Event()
        self._scenes = {}

    def add_scene(self, day, place, zone, *, side=6000, collection=NEW, **options):
        """A square tile centred on `place`. It is `cloudy` where that function of degrees says."""
        scene = {"added": 1000, "is_ploughed": False, "cloudy": None, "cover": 1.0, "flag": None}
        x, y = pyproj.Transformer.from_crs(4326, zone, always_xy=True).transform(*place)
        west, north = round((x - side / 2) / 60) * 60, round((y + side / 2) / 60) * 60
        scene |= options | {"zone": zone, "corner": (west, north), "side": side}
        name = f"S2A_{zone}_{day.replace('-', '')}_{len(self.items)}_L2A"
        self._scenes[name] = scene
        frame = shapely.box(west, north - side, west + side, north)
        outline = shapely.transform(frame, lambda xy: np.column_stack(to_degrees(zone, *xy.T)))
        if outline.bounds[2] - outline.bounds[0] > 180:
            whole = shapely.transform(
                outline, lambda xy: np.column_stack([xy[:, 0] % 360, xy[:, 1]])
            )
            halves = [whole & shapely.box(w, -90, w + 180, 90) for w in (0, 180)]
            outline = shapely.MultiPolygon([halves[0], shapely.affinity.translate(halves[1], -360)])
        about = {"datetime": f"{day}T10:20:30.123000Z", "eo:cloud_cover": scene["cover"]}
        about |= {"s2:processing_baseline": "05.09", "s2:snow_ice_percentage": 0}
        if collection == OLD:
            about["earthsearch:boa_offset_applied"] = scene["flag"]
        terms = [{"nodata": 0, "data_type": "uint16", "scale": 0.0001, "offset": -0.1}]
        assets = {
            asset: {
                "href": f"https://{BUCKETS[collection]}/{name}/{file}.tif",
                "raster:bands": terms,
            }
            for asset, file in FILES.items()
        }
        item = {"type": "Feature", "id": name, "collection": collection, "links": []}
        geometry = shapely.geometry.mapping(outline)
        self.items.append(item | {"geometry": geometry, "properties": about, "assets": assets})
        return name

    def search(self, query):
        """Like the real one, it links to a next page from every page that has items."""
        self.searches.append(query)
        start, end = query["datetime"].split("/")
        found = [
            item
            for item in self.items
            if item["collection"] in query["collections"]
            and start <= item["properties"]["datetime"] <= end
            and item["properties"]["eo:cloud_cover"] < query["query"]["eo:cloud_cover"]["lt"]
            and shapely.geometry.shape(item["geometry"]).intersects(shapely.box(*query["bbox"]))
        ]
        first = int(query.get("next", 0))
        page = found[first : first + PAGE]
        link = {"rel": "next", "method": "POST", "href": SEARCH, "merge": False}
        links = [link | {"body": query | {"next": str(first + PAGE)}}] if page else []
        return {"type": "FeatureCollection", "features": page, "links": links}

    def file(self, path):
        """The local file behind a path, if the service has one."""
        if any(part in path for part in self.absent):
            return None
        name, file = path.split("/")[-2:]
        if scene := self._scenes.get(name):  # Scenes that look alike share their files.
            name = hash(
                tuple(value for key, value in scene.items() if key not in ("cover", "flag"))
            )
        local = self.folder / f"{name}_{file}"
        with self.lock:
            if not local.exists() and (content := self._content(path)):
                self._write(local, *content)
        return local if local.exists() else None

    def _content(self, path):
        dem = (
            r"/copernicus-dem-(\d0)m.s3.amazonaws.com/(Copernicus_DSM_COG_(\d0)_(\w{3})_00_(\w{4})"
        )
        if found := re.fullmatch(dem + r"_00_DEM)/\2.tif", path):
            south, west = _degrees(found[4]), _degrees(found[5])
            rows = 36000 // int(found[3]) // self.coarse
            columns = rows * 2 // 3 if abs(south + 0.5) > 50 else rows
            place = from_origin(west - 0.5 / columns, south + 1 + 0.5 / rows, 1 / columns, 1 / rows)
            heights = self.elevation(*centres(place, (rows, columns)))
            return heights.astype(np.float32), place, 4326, {}
        cover = (
            "/esa-worldcover.s3.eu-central-1.amazonaws.com/v200/2021/map/ESA_WorldCover_10m_2021"
        )
        if found := re.fullmatch(cover + r"_v200_(\w{3})(\w{4})_Map.tif", path):
            south, west, cells = _degrees(found[1]), _degrees(found[2]), 1200
            place = from_origin(west, south + 3, 3 / cells, 3 / cells)
            codes = land_cover(*centres(place, (cells, cells))).astype(np.uint8)
            return None if south % 3 or west % 3 else (codes, place, 4326, {"nodata": 0})
        chelsa = r"/os.unil.cloud.switch.ch/chelsa02/chelsa/global/bioclim/bio(\d\d)/1981-2010/"
        if found := re.fullmatch(chelsa + r"CHELSA_bio\1_1981-2010_V.2.1.tif", path):
            place = from_origin(-180 - 0.5 / 3600, 84 - 0.5 / 3600, 0.5, 0.5)
            values = climate(int(found[1]), *centres(place, (348, 720)))
            return np.round((values + 500) * 1000).astype(np.int32), place, 4326, {}, (0.001, -500)
        name, file = path.removesuffix(".tif").split("/")[-2:]
        return self._scene_band(self._scenes[name], file) if name in self._scenes else None

    def _scene_band(self, scene, file):
        cell = 10 if file in ("B02", "B03", "B04", "B08") else 20
        place, cells = from_origin(*scene["corner"], cell, cell), scene["side"] // cell
        # Degrees are nearly linear over a tile, so a lattice saves most of the projecting.
        knots = from_origin(*scene["corner"], scene["side"] / 2, scene["side"] / 2)
        x, y = centres(knots, (2, 2))
        along = (np.arange(cells) + 0.5) / cells * 2 - 0.5
        weights = np.column_stack([1 - along, along])
        longitude, latitude = to_degrees(scene["zone"], x, y)
        longitude = np.unwrap(longitude.ravel(), period=360).reshape(2, 2)
        longitude, latitude = (weights @ degrees @ weights.T for degrees in (longitude, latitude))
        cloudy = scene["cloudy"](longitude, latitude) if scene["cloudy"] else False
        if file == "SCL":
            codes = np.where(cloudy, 9, 4 + (is_field(longitude) & scene["is_ploughed"]))
            return codes.astype(np.uint8), place, scene["zone"], {"nodata": 0}
        band = reflectance(longitude, latitude, scene["is_ploughed"])[[*FILES.values()].index(file)]
        numbers = np.round(np.where(cloudy, 0.8, band) * 1e4 + scene["added"]).astype(np.uint16)
        return numbers, place, scene["zone"], {"nodata": 0}, (1e-4, -0.1)

    def _write(self, path, values, transform, epsg, profile, terms=(1, 0)):
        if self.tiff["driver"] == "COG":
            method = "mode" if values.dtype == np.uint8 else "average"
            profile |= {
                "blocksize": self.block,
                "resampling": method,
                "overview_count": 3,
                "level": 1,
            }
        profile |= self.tiff | {"height": len(values), "width": values.shape[1], "count": 1}
        profile |= {"crs": f"EPSG:{epsg}", "transform": transform, "compress": "deflate"}
        with rasterio.open(path, "w", dtype=values.dtype, **profile) as raster:
            raster.write(values, 1)
            raster.scales, raster.offsets = [terms[0]], [terms[1]]


def _degrees(text):
    return int(text[1:]) * (-1 if text[0] in "SW" else 1)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        mirror = self.server.mirror
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        # A proxy is asked for the whole address.
        path = re.sub(r"^http://[^/]+", "", self.path).removeprefix("/mirror")
        with mirror.lock:
            mirror.requests.append((self.path, dict(self.headers)))
            fault = next(
                (f.pop(0) for part, f in mirror.faults.items() if part in path and f), None
            )
            mirror.running += 1
            mirror.most_running = max(mirror.most_running, mirror.running)
        time.sleep(mirror.delay)
        with mirror.lock:
            mirror.running -= 1
        if fault == "stall":
            mirror.stopping.wait()
            self.close_connection = True
        elif isinstance(fault, int):
            self._answer(fault, b"", {"Retry-After": "1"} if fault == 429 else {})
        elif fault and "/" in fault:
            self._answer(307, b"", {"Location": fault})
        elif path == SEARCH.removeprefix("https:/"):
            self._answer(200, json.dumps(mirror.search(json.loads(body))).encode(), {}, fault)
        elif not (file := mirror.file(path)):
            self._answer(404, b"", {})
        elif fault == "whole":
            self._answer(200, file.read_bytes()[:1000], {})
        else:
            start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            with file.open("rb") as stream:
                stream.seek(start)
                content = stream.read(last + 1 - start)
            served = f"bytes {start}-{start + len(content) - 1}/{file.stat().st_size}"
            headers = {"Content-Range": served, "ETag": f'"{file.stat().st_mtime_ns}"'}
            mirror.sent.append((file, start, start + len(content)))
            self._answer(206, content, headers, fault)

    def handle(self):
        with suppress(ConnectionError):  # The client has given up.
            super().handle()

    do_POST = do_GET

    def _answer(self, status, content, headers, fault=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = fault == "cut"
        self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve(folder, **options):
    """Set `SCORPAN_MIRROR` to the mirror's `prefix`."""
    folder.mkdir(exist_ok=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.mirror = mirror = Mirror(folder, **options)
        server.socket.listen(64)
        mirror.prefix = f"http://127.0.0.1:{server.server_port}/mirror"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield mirror
        finally:
            mirror.stopping.set()
            server.shutdown()
