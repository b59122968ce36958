"""Writers of small files in instruments' formats. The tests have independent readers accept what they write."""

import struct
import zlib

import h5py
import imagecodecs
import numpy as np

CZI_TYPES = {("uint8", 1): 0, ("uint16", 1): 1, ("float32", 1): 2, ("uint8", 3): 3, ("uint16", 3): 4}
CZI_COMPRESSIONS = {"plain": 0, "jpeg": 1, "jpegxr": 4, "zstd0": 5, "zstd1": 6}


def czi_pixels(pixels, compression):
    if compression == "jpegxr":
        return imagecodecs.jpegxr_encode(np.ascontiguousarray(pixels), level=1.0)
    stored = np.ascontiguousarray(pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    if compression == "zstd1" and stored.itemsize == 2:
        return b"\3\1\1" + imagecodecs.zstd_encode(stored.view("u1").reshape(-1, 2).T.tobytes())
    if compression.startswith("zstd"):
        return b"\1" * (compression == "zstd1") + imagecodecs.zstd_encode(stored.tobytes())
    return stored.tobytes()


def czi(blocks, metadata="", compression="plain"):
    """Each block is its pixels and its start along each dimension; `scale` makes it a level of a pyramid."""

    def segment(kind, content):
        content += bytes(-len(content) % 32)
        return struct.pack("<16sqq", kind, len(content), len(content)) + content

    body, entries = b"", b""
    for pixels, starts in blocks:
        places = {"X": 0, "Y": 0, "C": 0} | {name: start for name, start in starts.items() if name != "scale"}
        sizes, kind = {"Y": pixels.shape[0], "X": pixels.shape[1]}, (pixels.dtype.name, (*pixels.shape, 1)[2])
        entry = struct.pack(
            "<2siqii6xi", b"DV", CZI_TYPES[kind], 544 + len(body), 0, CZI_COMPRESSIONS[compression], len(places)
        )
        for name, start in places.items():
            size = sizes.get(name, 1) * (starts.get("scale", 1) if name in sizes else 1)
            entry += struct.pack("<4siifi", name.encode(), start, size, 0, sizes.get(name, 1))
        data = czi_pixels(pixels, compression)
        body += segment(b"ZISRAWSUBBLOCK", (struct.pack("<iiq", 0, 0, len(data)) + entry).ljust(256, b"\0") + data)
        entries += entry
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(blocks)) + entries)
    xml = f"<ImageDocument><Metadata>{metadata}</Metadata></ImageDocument>".encode()
    header = struct.pack("<ii40xiqq", 1, 0, 0, 544 + len(body), 544 + len(body) + len(directory)).ljust(512, b"\0")
    return (
        segment(b"ZISRAWFILE", header)
        + body
        + directory
        + segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    )


def nd2_field(name, value):
    """A dict is a level, and a list one whose items have no names."""
    label = (name + "\0").encode("utf-16-le")
    if isinstance(value, (dict, list)):
        items = value.items() if isinstance(value, dict) else [("", item) for item in value]
        content = b"".join(nd2_field(*item) for item in items)
        sizes = struct.pack("<IQ", len(value), 14 + len(label) + len(content))
        return bytes([11, len(label) // 2]) + label + sizes + content + bytes(8 * len(value))
    if isinstance(value, str):
        kind, content = 8, (value + "\0").encode("utf-16-le")
    elif isinstance(value, bytes):
        kind, content = 9, struct.pack("<Q", len(value)) + value
    else:
        kind, form = {bool: (1, "?"), int: (3, "<I"), float: (6, "<d")}[type(value)]
        content = struct.pack(form, value)
    return bytes([kind, len(label) // 2]) + label + content


def nd2(frames, loops, picture, deflate=False, name_bytes=4072):
    """`frames` is (count, y, x, components), and `loops` has the fields of each loop, outermost first."""
    count, height, width, components = frames.shape
    pitch = -(-width * components * frames.itemsize // 4) * 4
    attributes = {"uiWidth": width, "uiWidthBytes": pitch, "uiHeight": height, "uiComp": components}
    attributes |= {"uiBpcInMemory": 8 * frames.itemsize, "uiBpcSignificant": 8 * frames.itemsize}
    attributes |= {"uiSequenceCount": count, "eCompression": 0 if deflate else 2}
    experiment = {}
    for loop in reversed(loops):
        experiment = loop | ({"ppNextLevelEx": [experiment]} if experiment else {})
    chunks = {
        "ImageAttributesLV!": nd2_field("SLxImageAttributes", attributes),
        "ImageMetadataLV!": nd2_field("SLxExperiment", experiment),
        "ImageMetadataSeqLV|0!": nd2_field("SLxPictureMetadata", picture),
    }
    for index, frame in enumerate(frames):
        rows = b"".join(row.tobytes().ljust(pitch, b"\0") for row in frame)
        chunks[f"ImageDataSeq|{index}!"] = bytes(8) + (zlib.compress(rows) if deflate else rows)

    def chunk(name, content):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(content)) + name.encode() + content

    body, places = chunk("ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")), b""
    for name, content in chunks.items():
        places += name.encode() + struct.pack("<QQ", len(body), len(content))
        body += chunk(name.ljust(name_bytes, "\0"), content)
    end = b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(body))
    return body + chunk("ND2 FILEMAP SIGNATURE NAME 0001!", places + end)


def lif(images):
    """Each image is its name, its array, the array's axes and more XML. Samples lie 0.5 µm or 2 s apart."""
    elements, blocks = "", b""
    for number, (name, data, axes, more) in enumerate(images):
        channels, dimensions = [(0, 0)], ""
        for letter, length, stride in zip(axes, data.shape, data.strides, strict=True):
            if letter in "CS":
                channels = [((letter == "S") * (3 - i), i * stride) for i in range(length)]
                continue
            unit, step = ("s", 2) if letter == "T" else ("m", 5e-7)
            dimensions += f"""<DimensionDescription DimID="{" XYZTE....M".index(letter)}" NumberOfElements="{length}"
                Origin="0" Length="{step * (length - 1)}" Unit="{unit}" BitInc="0" BytesInc="{stride}"/>"""
        described = "".join(
            f"""<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{8 * data.itemsize}" Min="0" Max="1"
                NameOfMeasuredQuantity="" Unit="" LUTName="Cyan" IsLUTInverted="0" BytesInc="{offset}" BitInc="0"/>"""
            for tag, offset in channels
        )
        elements += f"""<Element Name="{name}"><Data><Image><ImageDescription><Channels>{described}</Channels>
            <Dimensions>{dimensions}</Dimensions></ImageDescription>{more}</Image></Data>
            <Memory Size="{data.nbytes}" MemoryBlockID="MemBlock_{number}"/></Element>"""
        label = f"MemBlock_{number}".encode("utf-16-le")
        blocks += struct.pack("<IIBQBI", 0x70, 14 + len(label), 0x2A, data.nbytes, 0x2A, len(label) // 2)
        blocks += label + data.tobytes()
    root = f'<Element Name="project"><Data/><Children>{elements}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{root}</LMSDataContainerHeader>'.encode("utf-16-le")
    return struct.pack("<IIBI", 0x70, 5 + len(xml), 0x2A, len(xml) // 2) + xml + blocks


def dm(data, units, version):
    """`units` has each axis's unit and step. A thumbnail comes first."""
    word = ">Q" if version == 4 else ">I"

    def group(members):
        items = members.items() if isinstance(members, dict) else [("", item) for item in members]
        return b"\0\0" + struct.pack(word, len(members)) + b"".join(entry(*item) for item in items)

    def entry(name, value):
        if isinstance(value, (dict, list)):
            kind, content = 20, group(value)
        else:
            array = np.frombuffer(value.encode("utf-16-le"), "u2") if isinstance(value, str) else np.asarray(value)
            code = {"int16": 2, "uint16": 4, "uint32": 5, "float32": 6}[array.dtype.name]
            info = [20, code, array.size] if array.ndim else [code]
            kind, content = 21, b"%%%%" + b"".join(struct.pack(word, n) for n in [len(info), *info]) + array.tobytes()
        size = struct.pack(word, len(content)) * (version == 4)
        return struct.pack(">BH", kind, len(name)) + name.encode() + size + content

    def image(array, axes):
        calibrations = [
            {"Origin": np.float32(0), "Scale": np.float32(step), "Units": unit} for unit, step in axes[::-1]
        ]
        code = {"int16": 1, "float32": 2, "uint16": 10, "uint32": 11}[array.dtype.name]
        fields = {"Calibrations": {"Dimension": calibrations}, "Data": array, "DataType": np.uint32(code)}
        return {"ImageData": fields | {"Dimensions": [np.uint32(n) for n in array.shape[::-1]]}}

    images = [image(np.zeros((2, 2), "u4"), [("", 1)] * 2), image(data, units)]
    tags = group({"ImageList": images, "Thumbnails": [{"ImageIndex": np.uint32(0)}]})
    return struct.pack(">I", version) + struct.pack(word, len(tags)) + struct.pack(">I", 1) + tags + bytes(8)


def compound_file(folders):
    """Folders of streams, in sectors of 512 bytes whose chains run backwards through the file."""
    end, nothing = 0xFFFFFFFE, 0xFFFFFFFF
    sectors, table, small, small_table = [], [], [], []

    def chain(content, size, store, following):
        for start in reversed(range(0, len(content), size)):
            following.append(end if start + size >= len(content) else len(store) - 1)
            store.append(content[start : start + size].ljust(size, b"\0"))
        return len(store) - 1

    def entry(name, kind, right, child, first=end, size=0):
        label = (name + "\0").encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", label, len(label), kind, 1, nothing, right, child, first, size)

    entries = []
    for index, (folder, streams) in enumerate(folders.items()):
        after = len(entries) + len(streams) + 2
        entries.append(entry(folder, 1, after if index + 1 < len(folders) else nothing, len(entries) + 2))
        for name, content in streams.items():
            first = chain(content, *((64, small, small_table) if len(content) < 4096 else (512, sectors, table)))
            right = len(entries) + 2
            entries.append(entry(name, 2, right if right < after else nothing, nothing, first, len(content)))
    root = entry("Root Entry", 5, nothing, 1, chain(b"".join(small), 512, sectors, table), 64 * len(small))
    directory = chain(root + b"".join(entries), 512, sectors, table)
    small_start = chain(np.uint32(small_table).tobytes(), 512, sectors, table)
    holders = range(len(sectors), len(sectors) + len(sectors) // 127 + 1)
    header = struct.pack("<8s16x5H6x", bytes.fromhex("d0cf11e0a1b11ae1"), 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<9I", 0, len(holders), directory, 0, 4096, small_start, -(-len(small) // 128), end, 0)
    words = np.uint32(table + [0xFFFFFFFD] * len(holders)).tobytes().ljust(512 * len(holders), b"\xff")
    return (header + np.uint32(holders).tobytes()).ljust(512, b"\xff") + b"".join(sectors) + words


def txrm(frames, flat):
    count, height, width = frames.shape
    numbers = {"ImageWidth": width, "ImageHeight": height, "NoOfImages": count, "DataType": 5}
    info = {name: struct.pack("<I", value) for name, value in numbers.items()} | {"PixelSize": struct.pack("<f", 0.25)}
    folders = {"ImageInfo": info, "ReferenceData": {"DataType": struct.pack("<I", 10), "Image": flat.tobytes()}}
    for index, frame in enumerate(frames):
        folders.setdefault(f"ImageData{index // 100 + 1}", {})[f"Image{index + 1}"] = frame.tobytes()
    return compound_file(folders)


def write_imaris(path, data):
    """`data` is TCZYX, with voxels of 2 by 0.5 by 0.5 µm, and 90 s between time points."""

    def describe(group, **fields):
        for name, value in fields.items():
            group.attrs[name] = np.frombuffer(str(value).encode(), "S1")

    sizes = dict(zip("ZYX", data.shape[2:], strict=True))
    with h5py.File(path, "w") as file:
        for time, channel in np.ndindex(data.shape[:2]):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {time}/Channel {channel}")
            padded = np.pad(data[time, channel], [(0, -length % 8) for length in data.shape[2:]])
            group.create_dataset("Data", data=padded, chunks=(4, 8, 8), compression="gzip")
            describe(group, **{f"ImageSize{axis}": length for axis, length in sizes.items()})
            describe(file.require_group(f"DataSetInfo/Channel {channel}"), Name=f"dye {channel} µ", Color="1 0.000 1")
            stamp = f"2024-03-01 10:{90 * time // 60:02}:{90 * time % 60:02}.250"
            describe(file.require_group("DataSetInfo/TimeInfo"), **{f"TimePoint{time + 1}": stamp})
        lowest = {f"ExtMin{axis}": 10 for axis in range(3)}
        highest = {"ExtMax0": 10 + sizes["X"] / 2, "ExtMax1": 10 + sizes["Y"] / 2, "ExtMax2": 10 + 2 * sizes["Z"]}
        describe(file.create_group("DataSetInfo/Image"), Unit="um", **sizes, **lowest, **highest)


def write_lsm(path, shape, bytes_of_plane, first_pixel=1 << 17):
    """A sparse file of TZCYX uint16: directories first, a thumbnail after each page, and offsets of 32 bits."""
    times, depth, channels, height, width = shape
    names = b"".join(struct.pack("<I", 4) + f"Ch{c + 1}\0".encode() for c in range(channels))
    colors = struct.pack("<6I16x", 40 + 4 * channels + len(names), channels, channels, 40, 40 + 4 * channels, 0)
    info = struct.pack(
        "<I9i6d", 0x0400494C, 512, width, height, depth, channels, times, 2, 8, 8, 2.5e-7, 2.5e-7, 2e-6, 0, 0, 0
    )
    info += struct.pack("<H18xId", 6, 600, 1.5)
    channel_bytes, pages = 2 * height * width, 2 * times * depth
    with path.open("wb") as file:
        file.write(
            (b"II*\0" + struct.pack("<I", 1024) + info).ljust(600, b"\0") + colors + b"\xff\x80\0\0" * channels + names
        )
        for page in range(pages):
            (plane, is_small), start = divmod(page, 2), 1024 + 256 * page
            place = first_pixel + plane * (channels * channel_bytes + 64) + is_small * channels * channel_bytes
            count, bits, size = (1, 8, 64) if is_small else (channels, 16, channel_bytes)
            lists = struct.pack("<4H", *[bits] * 4) + struct.pack(
                "<3I", *[(place + c * size) % 2**32 for c in range(3)]
            )
            tags = {
                254: is_small,
                256: 8 if is_small else width,
                257: 8 if is_small else height,
                259: 1,
                262: 1,
                277: count,
                284: 2,
            }
            entries = {code: (4, 1, value) for code, value in tags.items()} | (
                {34412: (1, 512, 8)} if page == 0 else {}
            )
            for code, kind, value, offset in ((258, 3, bits, 200), (273, 4, place % 2**32, 208), (279, 4, size, 220)):
                entries[code] = (kind, count, value if count == 1 else start + offset)
            table = struct.pack("<H", len(entries)) + b"".join(
                struct.pack("<HHII", code, *entries[code]) for code in sorted(entries)
            )
            file.seek(start)
            file.write(
                (table + struct.pack("<I", (start + 256) * (page + 1 < pages))).ljust(200, b"\0")
                + lists
                + struct.pack("<3I", *[size] * 3)
            )
            file.seek(place)
            file.write(bytes(64) if is_small else bytes_of_plane(plane))
