"""admit_cases.py FILE...: a real API server refuses just those cases that the tests expect olmcat to refuse."""

import copy
import sys
from pathlib import Path

import yaml
from dry_run import refusal, sent_for

total, wrong = 0, 0
for file in sys.argv[1:]:
    for group in yaml.safe_load(Path(file).read_text()):
        for change, *words in group["cases"]:
            manifest = place = copy.deepcopy(group["object"])
            for key in group["at"].split("/")[1:]:
                place = place[int(key) if isinstance(place, list) else key]
            place.update(change)
            said = next(filter(None, map(refusal, sent_for(manifest))), None)
            total += 1
            if bool(said) != bool(words):
                wrong += 1
                print(f"{file}: {change}: {said or 'accepted'}")
print(f"the API server agrees with {total - wrong} of {total} cases")
sys.exit(wrong > 0 or total == 0)
