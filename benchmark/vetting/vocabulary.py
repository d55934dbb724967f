"""Words that name no source, even in a title or with a capital."""

_GRAMMAR = """
    about after all also and any are based been before being between both but can could does each
    every first for from has have how into its last may more most must new next not note now off
    one only other our out over please same second see should some such than that the their them
    then there these they this those three through two under use using very via was were what when
    where whether which while who why will with within without would yes you your
"""
_TASKS = """
    analysis answer audio binary category challenge class classification classifier classify code
    column competition data dataset description detect detecting detection edition estimate
    estimation evaluation example explore extraction false feature field file forecast forecasting
    format identification identify identifying image input label language learning machine metric
    model modeling modelling multi multiclass multilabel name natural none null number object output
    overview part predict predicting prediction probability problem processing question recognition
    regression row sample score scoring segmentation series set submission synthetic table tabular
    target task test text time train training true type understanding validation value version video
"""
_METHODS = """
    absolute accuracy area auc auroc average bayes bayesian boolean cartesian characteristic
    coefficient cohen correlation curve dice distance divergence entropy error euclidean gaussian
    gini hausdorff intersection iou jaccard kappa kendall kullback laplace leibler levenshtein
    likelihood log logarithmic loss mae map matthews mcc mean median mse operating pearson precision
    quadratic rank recall receiver rmse rmsle roc root spearman square squared union weighted
"""
_FORMATS = """
    api ascii cpu csv dicom english gpu html jpeg jpg json nan numpy pandas parquet png python
    pytorch rgb rle sql tensorflow tiff tsv unicode unix url utc utf wav xml zip
"""
_CALENDAR = """
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb mar apr jun jul aug sep oct nov dec
"""

ORDINARY_WORDS = frozenset((_GRAMMAR + _TASKS + _METHODS + _FORMATS + _CALENDAR).split())
