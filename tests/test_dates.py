import datetime

import numpy as np
import pytest

from fieldwise.core.errors import FieldwiseError
from fieldwise.io.times.dates import as_times, from_names

WANTED = [datetime.date(2024, 3, 2), datetime.date(2024, 3, 14)]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-02\n2024-03-14\n",
        "\ufeffdate;cloud\r\n02.03.2024;0,5\r\n\r\n14.03.2024;0\r\n",
        "# of 2020-01-01\n3/2/2024\n3/14/2024",
        '"Mar 2, 2024"\n"14 March 2024"',
        "20240302, 20240314",
        "file,date\na_20240302.tif,2024-03-02T05:30:12Z\nb_20240314.tif,2024-03-14 05:30:12",
    ],
)
def test_a_list_of_dates_is_read_as_people_save_it(text, tmp_path):
    (tmp_path / "dates.csv").write_bytes(text.encode())
    assert as_times(tmp_path / "dates.csv").astype("datetime64[D]").tolist() == WANTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [("01/02/2024\n03/02/2024", "day or the month"), ("2024-02-30", "calendar"), ("3/2/24", "whole year")],
)
def test_doubtful_dates_are_refused_with_the_cause(text, cause, tmp_path):
    (tmp_path / "dates.txt").write_text(text)
    with pytest.raises(FieldwiseError, match=cause):
        as_times(tmp_path / "dates.txt")


@pytest.mark.parametrize(
    "name",
    [
        "S1A_IW_GRDH_1SDV_20240302T053012_20240302T053037_052801_0663A5_1F2C.tif",
        "s1a-iw-grd-vv-20240302t053012-20240302t053037-052801-0663a5-001.tiff",
        "LC08_L2SP_199026_20240302_20240313_02_T1_SR_B4.TIF",
        "MOD13Q1.A2024062.h18v04.061.2024079001122.tif",
        "HLS.S30.T31UDQ.2024062T105851.v2.0.B04.tif",
        "Sigma0_VV_mst_02Mar2024",
        "ndvi 2024_03_02",
        "ndvi time=61 days since 2024-01-01",
        "ndvi time=14 months since 2023-01-02",
        "ndvi time=4 years since 2020-3-2",
    ],
)
def test_products_name_their_dates(name):
    assert from_names([name]).astype("datetime64[D]").tolist() == WANTED[:1]


def test_arrays_of_any_kind_of_date_agree():
    for times in (WANTED, np.array(WANTED, "datetime64[ns]"), ["2024-03-02", "2024-03-14"], "2024-03-02,2024-03-14"):
        assert as_times(times).astype("datetime64[D]").tolist() == WANTED
