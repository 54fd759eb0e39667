"""What the report says under each plot."""

from estimand.report.plots.scene import Scene

NAMES = {
    "probability": "Probability plot",
    "distribution": "Distribution function",
    "survival": "Survival function",
    "hazard": "Hazards",
    "return": "Return levels",
    "threshold": "The answer at other thresholds",
}
ARROWS = "An arrow is a limit that is open or off the scale."


def caption(scene: Scene, kind: str) -> str:
    if kind == "threshold":
        return "Above a threshold that is high enough, the answer moves only within its interval."
    if kind == "return":
        return "Points are the middles of the nonparametric curve's steps. The band is pointwise."
    if kind == "hazard" and scene.flexible:
        return "The flexible curve's hazard is the median of the drawn curves' at each value."
    if kind == "hazard":
        mixture = (
            " The average's hazard is that of the mixture, in which long-tailed candidates count "
            "for more as time passes."
        )
        several = len(scene.model.ensemble.plausible) > 1 and scene.strategy == "average"
        return f"Beyond the data, hazards come from the families alone.{mixture * several}"
    sentences = []
    if scene.labels(kind):
        sentences.append("The value of rank i among n is drawn at (i - 0.5) / n.")
        if not scene.model.sample.exact.all():
            sentences.append("A censored value is ranked where it is drawn, for the plot only.")
    elif kind == "probability" and scene.model.sample.tally["exact"] and not scene.model.discrete:
        sentences.append("Points are the middles of the nonparametric curve's steps.")
    if scene.observed.thinned:
        sentences.append("The data are thinned for drawing only.")
    if scene.options.band and (scene.has_curve or scene.strategy == "nonparametric"):
        sentences.append(_on_the_band(scene))
    return " ".join(sentences)


def _on_the_band(scene: Scene) -> str:
    text = "The band is the confidence interval at each value"
    if scene.estimates[0].interval == "calibrated":
        text += ", calibrated at a few values and interpolated between them"
    if scene.strategy in ("flexible", "nonparametric"):
        return f"{text}."
    which = "one of the families" if len(scene.model.options.candidates) > 1 else "the family"
    return f"{text}. It holds if {which} is right throughout."
