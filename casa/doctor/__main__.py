"""Check casa's training on this machine. It needs neither Ray nor the `casa` command."""

import argparse

from casa.doctor.checks import examine, show

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m casa.doctor", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    as_json = parser.parse_args().json
    raise SystemExit(show(examine(), as_json))
