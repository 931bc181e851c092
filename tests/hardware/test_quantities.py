from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archsim import InputError
from archsim.hardware.quantities import EXAMPLES, UNITS, parse


@pytest.mark.parametrize(
    ("base", "value", "spellings"),
    [
        (
            "Hz",
            20_000_000,
            ["20MHz", "20 MHz", " 20 mhz ", "20 Mhz", "20\u00a0MHz", "2e7 Hz", "0.02 GHz"],
        ),
        ("bit/s", 20_000_000, ["20 Mbit/s", "20Mbps", "20 Mb/s", "2.5 MB/s", "20 Mbits / sec"]),
        ("B", 4096, ["4 KiB", "4KiB", "4096 bytes", "4_096 B"]),
        ("B", 4000, ["4 kB"]),
        (
            "s",
            Fraction(3, 2_000_000),
            ["1.5 us", "1.5 \u00b5s", "1.5\u03bcs", "1500 ns", ".0015 ms"],
        ),
    ],
)
def test_spellings_agree(base, value, spellings):
    assert {parse(text, base).value for text in spellings} == {value}


@pytest.mark.parametrize(
    ("text", "base", "cause"),
    [
        (20, "Hz", "needs a unit"),
        ("20", "bit/s", "needs a unit"),
        ("4 KB", "B", "ambiguous: write KiB or kB"),
        ("1740 KB/s", "bit/s", "ambiguous"),
        ("20 mb/s", "bit/s", "ambiguous: write MB/s or Mb/s"),
        ("17,5 MHz", "Hz", "comma"),
        ("20 MHz", "bit/s", "wrong unit"),
        ("20 Mbit", "bit/s", "wrong unit"),
        ("10 cycles", "Hz", "wrong unit"),
        ("-5 ns", "s", "not a positive number"),
        ("1e999999 Hz", "Hz", "wrong unit"),
    ],
)
def test_refusals_name_the_cause(text, base, cause):
    with pytest.raises(InputError, match=cause):
        parse(text, base)


@given(st.data(), st.sampled_from(list(EXAMPLES)), st.integers(0, 10**9), st.integers(0, 6))
def test_any_decimal_is_read_exactly(data, base, digits, places):
    unit, gap = data.draw(st.sampled_from(list(UNITS[base]))), data.draw(st.sampled_from(["", " "]))
    whole, part = divmod(digits, 10**places)
    text = f"{whole}.{part:0{places}d}{gap}{unit}"
    assert parse(text, base).value == Fraction(digits, 10**places) * UNITS[base][unit]


@given(st.text() | st.from_regex(r"\A[0-9.,eE+ -]{1,6}[kKMmGi]{0,2}(Hz|B|s)\Z"))
def test_any_text_is_read_or_refused(text):
    try:
        quantity = parse(text, "Hz")
    except InputError:
        return
    assert quantity.value >= 0
    assert text.strip().lower().endswith("hz")
