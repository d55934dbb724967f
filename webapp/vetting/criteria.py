"""What each reviewer confirms: the paper's nine criteria (appendix A.1), and the labels."""

CRITERIA = {
    "skills": "A medal takes ML engineering skills that matter today",
    "description": "The description is enough to solve it, without a forum or outside material",
    "metric": "The metric can be computed locally",
    "finished": "The competition is over, so it will not change",
    "obscure": "The data is not widely used outside Kaggle",
    "distribution": "Train and test share a distribution, so the data can be split again",
    "csv": "The submission is a CSV",
    "self-contained": "No data is needed from other sites",
    "licence": "The licence allows it to be included",
}
CHECKLIST = CRITERIA | {"labels": "Its complexity, category and licence are stated rightly"}
