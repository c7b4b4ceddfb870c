import pytest

from eegsight import EEGSightError
from eegsight.data.tables import read_table

COLUMNS = {"picture": ("image", "file name"), "caption": ("text",), "split": ()}
EXPECTED = [
    {"picture": "cat.jpg", "caption": "A cat, asleep", "split": ""},
    {"picture": "café.jpg", "caption": "", "split": ""},
]


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, COLUMNS, ["picture", "caption"])


@pytest.mark.parametrize(
    "content",
    [
        'picture,caption\ncat.jpg,"A cat, asleep"\ncafé.jpg,\n',
        "\ufeffText;File_Name ;\r\nA cat, asleep;cat.jpg;\r\n;;\r\n;cafe\u0301.jpg;\r\n",
        "Picture\n\nIMAGE\tnote\tcaption\rcat.jpg\tx\tA cat,\u00a0asleep\r  \rcafé.jpg",
        'sep=,\nimage, caption\ncat.jpg, "A cat, asleep"\nimage, caption\n café.jpg ,',
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "empty"),
        ("picture,caption\n", "no rows"),
        ("picture,label\na,b\n", "no column for the caption.*text.*'label'"),
        ("picture,caption,Caption\na,b,c\n", "two columns"),
        ("picture,caption\na,A cat, asleep\n", "line 2, has 3 cells"),
        ('picture,caption\na,"A cat\nb,A dog\n', "never closed"),
        ("picture,caption\ncafé,x\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_tables_are_named(tmp_path, content, cause):
    with pytest.raises(EEGSightError, match=f"table.csv.*{cause}"):
        read(tmp_path, content)
