"""Tables written in the ordinary forms in which people and their programs save them."""

import gzip

from hypothesis import strategies as st

NOTATIONS = {
    "plain": str,
    "float": "{}.0".format,
    "exponent": "{:.9e}".format,
    "excel": "{:.9E}".format,
    "thousands": "{:,}".format,
}

forms = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(["\t", " ", "   ", ",", ", ", ";"]),
        "header": st.sampled_from([None, "", "#", "# "]),
        "row_names": st.sampled_from([None, "R", "pandas"]),
        "quotes": st.sampled_from([None, "text", "all"]),
        "notation": st.sampled_from(list(NOTATIONS)),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "preamble": st.lists(
            st.sampled_from(["", "# made with v1.2, on 3 May", 'track name="a b"', "browser hide all"]),
            max_size=3,
        ),
        "trailing": st.sampled_from(["", " ", "\t"]),
        **dict.fromkeys(["bom", "gzip", "final_newline", "gaps"], st.booleans()),
    }
)


def _format_cell(value, form):
    separator = form["separator"].strip()
    text = value
    if isinstance(value, int):
        text = NOTATIONS[form["notation"]](value)
    elif isinstance(value, float):
        text = repr(value)
    if separator == ";" and not isinstance(value, str):
        text = text.translate(str.maketrans(".,", ",."))
    needs_quotes = form["separator"] != "\t" and (("," in text and separator != ";") or " " in text)
    prefers_quotes = form["quotes"] == "all" or (form["quotes"] == "text" and isinstance(value, str))
    return f'"{text}"' if needs_quotes or prefers_quotes else text


def encode_table(header, rows, form, *, needs_header=False):
    """A table's bytes in one of `forms`."""
    header_prefix = form["header"] if form["header"] is not None or not needs_header else ""
    if form["row_names"] and header_prefix == "":
        rows = [[str(number), *row] for number, row in enumerate(rows, form["row_names"] == "R")]
        if form["row_names"] == "pandas" and form["separator"].strip(" "):
            header = ["", *header]
    lines = list(form["preamble"])
    if header_prefix is not None:
        lines.append(header_prefix + form["separator"].join(_format_cell(name, form) for name in header))
    for row in rows:
        line = form["separator"].join(_format_cell(value, form) for value in row)
        lines += [line + form["trailing"]] + ["", "# more"] * form["gaps"]
    text = "\ufeff" * form["bom"] + form["newline"].join(lines) + form["newline"] * form["final_newline"]
    return gzip.compress(text.encode()) if form["gzip"] else text.encode()


def to_tab_separated(*lines):
    """Lines typed with single spaces, as tab-separated text."""
    return "".join(line.replace(" ", "\t") + "\n" for line in lines)
