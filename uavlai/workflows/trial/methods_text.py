"""How a trial was analysed, as a paragraph for a paper."""

from uavlai.workflows.trial.layout import Layout
from uavlai.workflows.trial.tables import Analysed


def methods_text(layout: Layout, analysed: Analysed) -> str:
    """It names only what this analysis used."""
    design = layout.design
    terms = {
        "fixed replicates": design.fixed_replicates.any(),
        "random blocks": design.block,
        **{f"random whole plots of {' by '.join(names)}": True for names in design.whole_plots},
        "a P-spline trend over the field (Rodriguez-Alvarez et al. 2018)": layout.source,
        "random rows and columns": any(
            "row" in result.summary.get("variances", ()) for _, result in analysed
        ),
    }
    used = ", ".join(term for term, present in terms.items() if present)
    sentences = {
        f"Each trait was analysed on each date by REML{', with ' * bool(used)}{used}.": True,
        "Genotypes were fixed for BLUEs, and random for BLUPs and the generalised heritability. They were "
        "ranked where a likelihood-ratio test found a genetic variance at the 5 % level.": design.genotype,
        f"The effects of {', '.join(design.compared)} were fixed, and were tested as by Kenward and Roger "
        "1997.": design.treatments,
        "Values that the flights only bounded were treated as censored, by multiple imputation.": any(
            result.summary.get("censored") for _, result in analysed
        ),
    }
    return " ".join(sentence for sentence, true in sentences.items() if true)
