import csv

from equivariance import files


def test_csv_cells_stay_as_typed_unless_a_spreadsheet_would_run_them(tmp_path):
  safe = ['NA', '007', '-1', '+2.5e3', '-0,5', 'a,"b"', 'नमस्ते', 'a=b']
  formulas = ['=1+1', '-1+2', '@SUM(A1)', '+cmd', '\t=1']
  files.write_csv(tmp_path / 'a.csv', ['x'], [safe + formulas])
  with open(tmp_path / 'a.csv', encoding='utf-8', newline='') as file:
    assert list(csv.reader(file))[1] == safe + [f"'{cell}" for cell in formulas]
