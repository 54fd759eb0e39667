"""The one dispatch point from a result to its views.

Views are named here and not imported, so that a result loads only the one that it needs.
"""

from pkgutil import resolve_name
from typing import Any

from estimand.report.text.parts import View

VIEWS: dict[str, dict[str, str]] = {
    # Each yields lines and tables, or returns one sentence.
    "text": {
        "core.ResultBase": "text.fields:fields_view",
        "estimators.LargeSample": "text.likelihood_view:large_sample_view",
        "estimators.PseudoTrue": "text.likelihood_view:pseudo_true_view",
        "estimators.Result": "text.estimator_view:result_view",
        "assessment.Assessment": "text.assessment_view:assessment_view",
        "inference.Comparison": "text.fit_view:comparison",
        "inference.ConditionEstimates": "text.covariate_view:condition_estimates",
        "inference.ConditionalEstimate": "text.covariate_view:conditional_headline",
        "inference.Contrast": "text.sentences:contrast_headline",
        "inference.Estimate": "text.terminal:checked_headline",
        "inference.Forecasts": "text.forecast_view:forecast_view",
        "inference.GroupEstimates": "text.terminal:group_estimates",
        "inference.Plan": "text.plan_view:plan_view",
        "likelihood.Batch": "text.fit_view:batch_view",
        "likelihood.Fit": "text.fit_view:fit_view",
        "regression.AveragedRegression": "text.averaging_view:averaging_view",
        "regression.JointTest": "text.regression_view:joint_test_view",
        "regression.LifetimePrediction": "text.lifetime_view:lifetime_prediction_view",
        "regression.Prediction": "text.regression_view:prediction_view",
        "regression.Regression": "text.regression_view:regression_view",
        "risk.ConditionalMean": "text.risk_theory:conditional_mean_view",
        "risk.CramerRao": "text.risk_theory:cramer_rao_view",
        "risk.Dominance": "text.risk_theory:dominance_view",
        "risk.ExactRisk": "text.risk_theory:exact_risk_view",
        "risk.Information": "text.risk_theory:information_view",
        "risk.Minimax": "text.risk_theory:minimax_view",
        "risk.Posterior": "text.risk_theory:posterior_view",
        "risk.Study": "text.study_view:study_view",
        "risk.Sufficiency": "text.risk_theory:sufficiency_view",
        "risk.TableRule": "text.risk_theory:rule_table_view",
        "submodels.Comparison": "text.submodel_view:comparison_view",
        "submodels.Curves": "text.submodel_view:curves_view",
        "submodels.Moments": "text.submodel_view:moments_view",
        "submodels.Posterior": "text.submodel_view:posterior_view",
        "submodels.Risk": "text.submodel_view:risk_view",
        "submodels.Variance": "text.submodel_view:variances_view",
    },
    # For the results that show more in a notebook than they print.
    "notebook": {
        "inference.ConditionalEstimate": "text.covariate_view:conditional_view",
        "inference.Contrast": "html.notebook:contrast_view",
        "inference.Estimate": "html.notebook:estimate_view",
        "inference.GroupEstimates": "html.notebook:groups_view",
    },
    "plot": {
        "inference.ConditionEstimates": "plots.condition_plots:draw",
        "inference.ConditionalEstimate": "plots.condition_plots:draw",
        "inference.Estimate": "plots.panels:draw",
        "inference.Forecasts": "plots.forecast_plot:draw_forecast",
        "inference.GroupEstimates": "plots.panels:draw_groups",
        "risk.ExactRisk": "plots.risk_theory_plot:draw_exact_risk",
        "risk.Study": "plots.study_plot:draw_study",
        "submodels.Curves": "plots.submodel_plots:draw",
    },
    "page": {
        "inference.ConditionEstimates": "html.condition_page:page",
        "inference.ConditionalEstimate": "html.condition_page:page",
        "inference.Estimate": "html.page:page",
        "inference.Forecasts": "html.forecast_page:forecast_page",
        "inference.GroupEstimates": "html.page:page",
    },
    # A figure's panels, and what a command prints after the answers.
    "panels": {
        "inference.ConditionEstimates": "plots.condition_plots:condition_panels",
        "inference.GroupEstimates": "plots.panels:group_panels",
    },
    "grounds": {
        "inference.ConditionEstimates": "text.covariate_view:grounds",
        "inference.GroupEstimates": "text.terminal:grounds",
    },
    "csv": {
        "inference.Comparison": "text.model_inputs:comparison_csv",
        "inference.Forecasts": "text.forecast_view:forecast_csv",
        "inference.GroupEstimates": "text.spreadsheet:as_csv",
        "inference.SurvivalTable": "text.model_inputs:survival_csv",
    },
    "draws": {"inference.SurvivalTable": "text.model_inputs:draws_csv"},
    "advice": {"assessment.Assessment": "text.assessment_view:advice"},
}
"""For each kind of view, and each class as "package.Class": a function below `report`."""


def render(result: object, view: str, /, *arguments: Any, **options: Any) -> Any:
    """What a result's method returns: text, HTML or axes."""
    if view == "text":
        from estimand.report.text.console import as_text

        parts = _function(result, view)(result)
        return parts if isinstance(parts, str) else as_text(parts)
    if view == "notebook":
        from estimand.report.html.blocks import view_html

        return view_html(_function(result, view, "text")(result))
    return _function(result, view)(result, *arguments, **options)


def text_view(result: object, /, *arguments: Any) -> View:
    """The lines and tables of a result, for a command that prints several kinds."""
    return _function(result, "text")(result, *arguments)


def key_of(kind: type) -> str:
    """As in "risk.Study"."""
    package = kind.__module__.removeprefix("estimand.").partition(".")[0]
    return f"{package}.{kind.__name__}"


def _function(result: object, *views: str) -> Any:
    """The first of these views that the result's class has, or inherits."""
    keys = [key_of(kind) for kind in type(result).__mro__]
    names = [VIEWS[view][key] for view in views for key in keys if key in VIEWS[view]]
    return resolve_name(f"estimand.report.{names[0]}")
