"""Evidence and grants in words, for the command line and the dashboard alike."""

from functionz.spec.values import Json

EVIDENCE = {
    "examples": "the examples that were given",
    "model_tests": "the model's own tests only; give examples for better evidence",
    "agreement": "independent tries by the model that behave alike; give examples for better evidence",
    "model_judgement": "the model's judgement only, since this function cannot be tried",
    "none": "none; nothing has checked its results",
}


def grants_text(grants: Json) -> list[str]:
    return [
        *(f"the secret {name}" for name in grants["secrets"]),
        *(f"connections to {destination}" for destination in grants["network"]),
        *(
            f"{'writing' if access == 'write' else 'reading'} {folder}"
            for folder, access in grants["files"].items()
        ),
        *(["starting programs"] if grants["subprocess"] else []),
        *(["the model"] if grants["model"] else []),
    ]
