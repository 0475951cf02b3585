import base64

import pytest
from PIL import Image

from explorer.chat.requests import media, read_request
from tests.support.chats import user
from tests.support.vendor_requests import REMOTE, encoded, image_file


def read(given, **options):
    request = read_request([user([{"type": "image", "image": given}])], **options)
    return (request.images[0].width, request.images[0].height), [each.why for each in request.uncounted]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_an_image_is_sized_however_it_is_written(kind):
    data = image_file(301, 17, kind)
    written = [data, encoded(data), f"data:image/png;base64,{encoded(data)}", base64.encodebytes(data).decode()]
    written += [base64.urlsafe_b64encode(data).decode().rstrip("="), Image.new("L", (301, 17))]
    assert all(read(given) == ((301, 17), []) for given in written)


def test_only_the_start_of_the_base64_is_decoded(monkeypatch):
    lengths = []
    decode = base64.urlsafe_b64decode
    monkeypatch.setattr(media.base64, "urlsafe_b64decode", lambda text: lengths.append(len(text)) or decode(text))
    assert read(encoded(image_file() + bytes(1_000_000)))[0] == (40, 30)
    assert sum(lengths) < 5_000


def test_a_photo_is_sized_upright_though_its_header_is_long():
    exif = Image.Exif()
    exif[media.EXIF_ORIENTATION] = 6
    assert read(encoded(image_file(40, 30, "JPEG", exif=exif, comment=b"x" * 60_000)))[0] == (30, 40)


@pytest.mark.parametrize(
    ("given", "why"),
    [
        (REMOTE, "never fetched"),
        (None, "not in the request"),
        ("data:image/png;base64,é", "not a readable"),
        (encoded(image_file()[:12]), "not a readable"),
        (encoded(image_file(kind="BMP")), "not a readable"),
    ],
    ids=["url", "absent", "not base64", "cut short", "bmp"],
)
def test_any_other_image_is_listed(given, why):
    size, (listed,) = read(given)
    assert size == (None, None) and why in listed


def test_a_path_is_opened_only_where_a_folder_is_given(tmp_path):
    path = tmp_path / "a b.png"
    path.write_bytes(image_file())
    for given in (path.name, str(path), path.as_uri(), path):
        assert read(given, folder=tmp_path) == ((40, 30), [])
        assert "not opened" in read(given)[1][0]
    assert "not found" in read("absent.png", folder=tmp_path)[1][0]
