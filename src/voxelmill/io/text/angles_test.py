import numpy as np
import pytest

import voxelmill as vm

ANGLES = [-60.0, -22.5, 0.0, 37.25]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "latin-1"])
@pytest.mark.parametrize(
    "text",
    [
        "-60\n-22.5\n0\n37.25",
        "-60\r-22.5\r0\r+37.25\r",
        "# 4 angles\r\nangle (°)\r\n-60°\r\n-22.5° % moved\r\n\r\n0°\r\n37.25°\r\n",
        "-60\n-22,5\n0\n37,25\n",
        '"-60"\n"-22,5"\n"0"\n"37,25"\n',
        "-60, -22.5, 0, 37.25\n",
        "-60,-22.5,0,37.25,",
        "-60,0 -22,5 0 37,25",
        "-60;-22,5;0;37,25\r\n",
        "1\t-60\n2\t-22,5\n3\t0\n4\t37,25\n",
        "time,Tilt angle,dose\n5,-60,1\n7,-22.5,1\n8,0,1\n9,37.25,1\n,,\n",
        "angle,remark\n-60,checked\n-22.5,\n0,beam lost\n37.25,ok\n",
        "# dose theta\n5 -6e1\n7 -2.25E+01\n8 0\n9 37.25\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert list(vm.read_angles(tmp_path / "a.txt")) == ANGLES


def test_full_width_digits(tmp_path):
    (tmp_path / "a.txt").write_text("－６０．５\n１\n", "utf-8")
    assert list(vm.read_angles(tmp_path / "a.txt")) == [-60.5, 1]


def test_radians_and_npy(tmp_path):
    np.savetxt(tmp_path / "a.txt", np.radians(ANGLES), header="theta (rad)")
    np.testing.assert_allclose(vm.read_angles(tmp_path / "a.txt"), ANGLES, rtol=1e-15)
    np.save(tmp_path / "a.npy", np.float32(ANGLES))
    assert list(vm.read_angles(tmp_path / "a.npy")) == ANGLES


def test_a_header_settles_what_a_comma_is(tmp_path):
    (tmp_path / "a.csv").write_text("index,angle\n0,0\n1,5\n2,10\n")
    assert list(vm.read_angles(tmp_path / "a.csv")) == [0, 5, 10]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n1O\n2\n", "line 2: '1O'"),
        ("O.5\n1\n2\n", "line 1: 'O.5'"),
        ("angle\nn/a\n1\n", "line 2: 'n/a'"),
        ("angle\n0\n#DIV/0!\n1\n", "line 3: '#DIV/0!'"),
        ("angle\nabout -60.5\n1\n", "line 2"),
        ("index,angle\n0,\n1,\n", "no angles"),
        ("index,angle\n0,\n1,2.5\n", "line 2: ''"),
        ("nan\n1\n", "line 1: 'nan'"),
        ("0\n1\nend\n", "line 3"),
        ("0 1\n2\n", "line 2: there are 1"),
        ("0.5,,2\n", "line 1: ''"),
        ("0,0\n1,5\n2,10\n", "one number or two"),
        ("5 6\n7 8\n", "which holds the angles"),
        ("angle\n", "empty"),
        ("", "empty"),
        ("ab\0\0", "not a text file"),
    ],
)
def test_doubt_is_an_error(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(vm.FormatError, match=cause):
        vm.read_angles(tmp_path / "a.txt")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_wide_text_needs_its_mark(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("\ufeff1\n2.5\n", encoding)
    assert list(vm.read_angles(tmp_path / "a.txt")) == [1, 2.5]
    (tmp_path / "a.txt").write_text("1\n2.5\n", encoding)
    with pytest.raises(vm.FormatError, match="save it as UTF-8"):
        vm.read_angles(tmp_path / "a.txt")


@pytest.mark.parametrize("text", ["1\n" * 600_000, "1.5 " * 3_000_000], ids=["long", "large"])
def test_a_huge_list_is_refused(tmp_path, text):
    (tmp_path / "angles.txt").write_text(text)
    with pytest.raises(vm.FormatError, match="the limit is"):
        vm.read_angles(tmp_path / "angles.txt")


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("index\tangle\tnote", "{i}\t{angle}\tview a, again"),
        ("note,angle,index", "view a,{angle},{i}"),
        ("file;angle", "p_{i}.tif;{angle}"),
        ("Proj\tAngle(deg)", "{i}:\t{angle:08.3f}"),
    ],
)
def test_remarks_and_nikons_lists(tmp_path, heading, row):
    (tmp_path / "a.ang").write_text("\n".join([heading, *(row.format(i=i + 1, angle=a) for i, a in enumerate(ANGLES))]))
    assert list(vm.read_angles(tmp_path / "a.ang")) == ANGLES
