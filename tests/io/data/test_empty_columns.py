"""Separators that a spreadsheet leaves at the end of each line."""

from widemargin.io import read_table


def test_thousands_of_empty_columns_at_the_end_are_left_out(tmp_path):
    path, end = tmp_path / "wide.csv", "," * 4000 + "\n"
    path.write_text(f"a,b,y{end}" + f"1,2,p{end}3,4,q{end}" * 5)
    assert list(read_table(path)) == ["a", "b", "y"]
