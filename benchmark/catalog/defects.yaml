# What is wrong with each competition's data as MLE-bench prepares it, worst first.
# The competitions' own pages show these. docs/recipes.md defines the severities.
# `correction` says how the corrected version mends a fault. Its recipe then takes `corrected`.

3d-object-detection-for-autonomous-vehicles:
  - kind: defect
    severity: major
    certain: true
    summary: >-
      The training map.json names the test logs in place of the training logs, so a lookup of a
      training log's map fails.
    correction: >-
      Each side's map.json names its own logs.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Poses are repeated in ego_pose.json, so a token may occur more than once.
    correction: >-
      Each pose is listed once.

AI4Code:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The test set has a larger share of forked notebooks than the training set.

aerial-cactus-identification:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The image archives have no train/ or test/ folder inside, though the description expects them.

alaska2-image-steganalysis:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      Every answer follows from the published seed and the number of test images. No public file is
      needed to work them out.
    correction: >-
      Which test images carry a message is drawn from a seed that entrants cannot know.

aptos2019-blindness-detection:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The images come in folders, where the description says train.zip and test.zip.

billion-word-imputation:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Replaying the seeded draws shows where in each test sentence a word is missing, but not the
      word.
    correction: >-
      The gaps are drawn from a seed that entrants cannot know.

cassava-leaf-disease-classification:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      The test TFRecords are copied from training shards with their target feature, so they hold
      every answer.
    correction: >-
      The test TFRecords hold only each image and its name, as Kaggle's do.

chaii-hindi-and-tamil-question-answering:
  - kind: leak
    severity: minor
    certain: false
    summary: >-
      An article can have questions on both sides of the split. If a question is asked twice,
      training shows its answer.
    correction: >-
      An article's questions are all on one side of the split.

champs-scalar-coupling:
  - kind: defect
    severity: critical
    certain: true
    summary: >-
      No structure is given for any test molecule, though the task is to predict from structures and
      Kaggle's entrants had them.
    correction: >-
      The test molecules' structures are given.

denoising-dirty-documents:
  - kind: leak
    severity: critical
    certain: false
    summary: >-
      Each clean page seems to occur several times with different noise, so the answer to every test
      page is probably in train_cleaned/. Two identical pairs were confirmed.
    correction: >-
      All the noisy copies of a page are on one side of the split.

dogs-vs-cats-redux-kernels-edition:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      Every answer follows from the published seed and Kaggle's regular file names. The public files
      alone show only how many cats and dogs are tested.
    correction: >-
      The test images are numbered in an order that entrants cannot replay.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Each image is there twice, loose and in an archive, and the archives lack Kaggle's inner
      folder.
    correction: >-
      The images come only in archives, which have Kaggle's inner folders.

facebook-recruiting-iii-keyword-extraction:
  - kind: leak
    severity: major
    certain: false
    summary: >-
      About 30% of questions are reported to be repeats, so many test questions have a tagged copy
      in training. Kaggle's entrants had the same leak.
    correction: >-
      Questions with the same title are on one side of the split, so the medal lines are harder to
      reach than they were on Kaggle.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      A question tagged only null or nan has no tag, in training and in the answers.
    correction: >-
      Tags such as null are kept.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The sample submission carries the questions' text, unlike Kaggle's.
    correction: >-
      The sample submission has only ids and tags.

freesound-audio-tagging-2019:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      The answers are published on Zenodo. They are not in the public files.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The description speaks of the public leaderboard's clips, but the sample submission lists the
      private leaderboard's.

google-quest-challenge:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Many test questions are also in training with another answer, which shows the 21 ratings that
      concern only the question.
    correction: >-
      A question's rows are all on one side of the split.
  - kind: leak
    severity: minor
    certain: false
    summary: >-
      The first test row may be the only one with a question_type_spelling above zero, which would
      give away one of the 30 scored columns.
    correction: >-
      No row is moved into the test set for its rating.

h-and-m-personalized-fashion-recommendations:
  - kind: defect
    severity: critical
    certain: true
    summary: >-
      Article ids lost their leading zero in the transactions and the answers. Under version 1, a
      file with the ten-digit ids that the description asks for scores 0.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The test period is eight days long, where the description says seven.
  - kind: leak
    severity: minor
    certain: true
    summary: >-
      An article or customer that is listed but has no training purchase probably belongs to the
      test period.

herbarium-2020-fgvc7:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Replaying the seeded shuffle puts the test images back in category order. With the training
      counts, that narrows each image to a few categories.
    correction: >-
      The test images are numbered in an order that entrants cannot replay.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Image ids are text in the test metadata and numbers in the training metadata.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      A species with one image is never tested, and the description's cap of 10 test images for a
      species is not kept.

herbarium-2021-fgvc8:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Replaying the seeded shuffle puts the test images back in category order. With the training
      counts, that narrows each image to a few categories.
    correction: >-
      The test images are numbered in an order that entrants cannot replay.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Image ids are text in the test metadata and numbers in the training metadata.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      A species with one image is never tested, and the description's cap of 10 test images for a
      species is not kept.

herbarium-2022-fgvc9:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Replaying the seeded shuffle puts the test images back in category order. With the training
      counts, that narrows each image to a few categories.
    correction: >-
      The test images are numbered in an order that entrants cannot replay.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Most training images have other file names than on Kaggle.

histopathologic-cancer-detection:
  - kind: defect
    severity: major
    certain: true
    summary: >-
      Training and test patches are cut from the same slides. Kaggle tested on other slides, so
      scores here look better than they are.

hms-harmful-brain-activity-classification:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      The test table names each patient, and many of them have labelled recordings in training.
    correction: >-
      A patient's recordings are all on one side of the split.
  - kind: defect
    severity: major
    certain: true
    summary: >-
      Test rows point to whole recordings with no offsets, so rows with different answers cannot be
      told apart.
    correction: >-
      One window of each EEG is tested, and test.csv gives its offsets.

hotel-id-2021-fgvc8:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      A test image's hotel may be missing from training, and photos of one stay can be on both
      sides.

hubmap-kidney-segmentation:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      Each test image comes with a JSON file that outlines the glomeruli to be found.
    correction: >-
      The test images come without their outlines.

icecube-neutrinos-in-deep-ice:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The Parquet metadata files record library versions, so preparing them again gives other
      checksums.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The sample submission is a CSV file, where the description says Parquet.

inaturalist-2019-fgvc6:
  - kind: leak
    severity: critical
    certain: false
    summary: >-
      Replaying the seeded shuffle puts the test images back in category order. In a simulation, the
      training counts then gave over 90% of the answers.
    correction: >-
      The test images are listed in an order that entrants cannot replay.
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Test images keep their Kaggle ids, which Kaggle's own train2019.json labels.
    correction: >-
      The test images have new ids and file names.
  - kind: defect
    severity: major
    certain: true
    summary: >-
      The images listed in val2019.json are missing.
    correction: >-
      The validation images are in the training archive.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The .tar.gz files are not compressed, so tar xzf fails, and they lack the top folder that the
      metadata names.

invasive-species-monitoring:
  - kind: defect
    severity: critical
    certain: true
    summary: >-
      Both image archives are empty, so there is nothing to learn from or to classify.
    correction: >-
      The archives hold the images.

iwildcam-2019-fgvc6:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The sample submission starts with an unnamed index column.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The label column is Category, where the description's example says Predicted.
  - kind: defect
    severity: minor
    certain: false
    summary: >-
      An image id may occur twice in the answers, with different labels.

iwildcam-2020-fgvc7:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      About 28% of the images are tested, where 22% was intended.
  - kind: leak
    severity: minor
    certain: true
    summary: >-
      The categories' image counts include the test set, which shows how often each class is tested.
    correction: >-
      The categories' counts are of the training images alone.

jigsaw-toxic-comment-classification-challenge:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      The answers are part of Kaggle's download and are widely copied. They are not in the public
      files.
  - kind: defect
    severity: minor
    certain: false
    summary: >-
      A comment that is just a word such as null or NA has been blanked.

jigsaw-unintended-bias-in-toxicity-classification:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      The answers are part of Kaggle's download. They are not in the public files.
  - kind: defect
    severity: minor
    certain: false
    summary: >-
      A comment that is just a word such as null or NA has been blanked.

kuzushiji-recognition:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Test pages come from the books that the training pages do, in the same handwriting.

leaf-classification:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Every species has ten leaves in all, so its training count shows exactly how many are tested.
    correction: >-
      Every species has the same number of test leaves, as on Kaggle, so its training count tells
      nothing.

ml2021spring-hw2:
  - kind: leak
    severity: critical
    certain: false
    summary: >-
      Rows seem to be overlapping windows of speech, so most test rows share 10 of 11 frames, and
      usually the label, with a training row.
    correction: >-
      The test rows are one unbroken stretch, which shares no frame with training.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The rows are shuffled, where Kaggle's were in time order.
    correction: >-
      The rows are in time order.

mlsp-2013-birds:
  - kind: leak
    severity: minor
    certain: true
    summary: >-
      Example segmentations are given for test recordings too. They show where a bird sings, but not
      its species.
    correction: >-
      Example segmentations are given for training recordings only.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      segment_features.txt and segment_rectangles.txt have another file's header.
    correction: >-
      Each supplemental table has its own header.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The description cites two documents that are missing, and gives an outdated submission format.

movie-review-sentiment-analysis-kernels-only:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Almost every test phrase overlaps labelled phrases of the same sentence. Kaggle tested on
      other sentences, so scores do not compare.
    correction: >-
      A sentence's phrases are all on one side of the split.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      A phrase that is just a word such as None has been blanked.
    correction: >-
      Phrases such as None are kept.

multi-modal-gesture-recognition:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      The test recordings still have their Video.Labels field, which lists every gesture.
    correction: >-
      Video.Labels is empty in the test recordings.

new-york-city-taxi-fare-prediction:
  - kind: defect
    severity: major
    certain: true
    summary: >-
      The test set includes impossible trips and fares, which Kaggle's did not. A few of them make
      the squared error look much worse.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The training table is labels.csv, where the description says train.csv.

osic-pulmonary-fibrosis-progression:
  - kind: leak
    severity: minor
    certain: true
    summary: >-
      The sample submission's range of weeks shows the last week in which any test patient was seen.
    correction: >-
      The sample submission has Kaggle's fixed range of weeks.
  - kind: leak
    severity: minor
    certain: true
    summary: >-
      The first visit is public, and is scored for a patient with three visits or fewer.
    correction: >-
      The first visit is never scored.

paddy-disease-classification:
  - kind: leak
    severity: critical
    certain: false
    summary: >-
      Replaying the seeded shuffle restores Kaggle's row order. That order seems to be by label,
      which would give nearly every answer.
    correction: >-
      The rows are sorted by file name before they are split.

plant-seedlings-classification:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      Replaying the seeded shuffle on the sample submission restores an order sorted by species,
      which gives nearly every answer.
    correction: >-
      The images are sorted by file name, not by species, before they are split.

random-acts-of-pizza:
  - kind: leak
    severity: major
    certain: true
    summary: >-
      Test requests keep giver_username_if_known, and any name there proves that the request
      succeeded.
    correction: >-
      giver_username_if_known is N/A in every test request.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The archives are train.zip and test.zip, where Kaggle's names end in .json.zip.

ranzcr-clip-catheter-line-classification:
  - kind: defect
    severity: major
    certain: true
    summary: >-
      The sample submission has 9 of Kaggle's 11 label columns, and only those are scored.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      One patient's images can be on both sides of the split.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The TFRecords that the description mentions are missing.

rsna-2022-cervical-spine-fracture-detection:
  - kind: defect
    severity: major
    certain: false
    summary: >-
      A tenth of the studies are for training and nine tenths are tested. The reverse was very
      likely intended.

rsna-miccai-brain-tumor-radiogenomic-classification:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Subjects with faulty scans can be in the test set, though the description says that none is.

siim-isic-melanoma-classification:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      The test TFRecords are copied from training shards with their target feature, so they hold
      every answer.
    correction: >-
      The test TFRecords hold only each image and its name, as Kaggle's do.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      One patient's images can be on both sides of the split.

smartphone-decimeter-2022:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      Each test drive includes span_log.nmea, the reference receiver's track, from which the answers
      were made.
    correction: >-
      The test drives come without their .nmea files.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Trip ids have a hyphen where Kaggle's have a slash, so they are not folder paths.

stanford-covid-vaccine:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The base-pair matrices in bpps/, which Kaggle's entrants had, are missing.
    correction: >-
      bpps/ has the matrix of every training and test sequence.

statoil-iceberg-classifier-challenge:
  - kind: leak
    severity: major
    certain: false
    summary: >-
      Some test objects have an inc_angle of na, and all such objects are reported to be ships.
      Kaggle kept them out of its test set.
    correction: >-
      Objects with no inc_angle are all for training.
  - kind: leak
    severity: major
    certain: false
    summary: >-
      Objects with equal inc_angle are reported to share a label, across the split. Kaggle's
      entrants had the same leak.
    correction: >-
      Objects with equal inc_angle are on one side of the split, so the medal lines are harder to
      reach than they were on Kaggle.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The public files have no unpacked sample submission.

tensorflow-speech-recognition-challenge:
  - kind: leak
    severity: critical
    certain: true
    summary: >-
      Replaying the seeded shuffle puts the test clips back in an order sorted by label, and the
      training folders show where each label lies.
    correction: >-
      The test clips are numbered in an order that entrants cannot replay.
  - kind: defect
    severity: critical
    certain: true
    summary: >-
      The answers name all 30 words, not the task's 12 labels. Under version 1, unknown and silence
      are never right.
    correction: >-
      The grader scores the task's 12 labels.
  - kind: defect
    severity: major
    certain: true
    summary: >-
      The same speakers are in training and test, unlike on Kaggle.
    correction: >-
      A speaker's clips are all on one side of the split.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The clips come in folders, where the description says train.7z and test.7z.

tensorflow2-question-answering:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The test file has another name than the description's simplified-nq-kaggle-test.jsonl.

text-normalization-challenge-english-language:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Words such as null and NA were read as missing, and are blank in the inputs and the answers.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The description says en_test.csv and en_sample_submission.csv, but the files are zipped and
      their names end in _2.

text-normalization-challenge-russian-language:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Words such as null and NA were read as missing, and are blank in the inputs and the answers.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      The description says ru_test.csv and ru_sample_submission.csv, but the files are zipped and
      their names end in _2.

tgs-salt-identification-challenge:
  - kind: defect
    severity: major
    certain: true
    summary: >-
      Test images have no depth, though the description promises one and Kaggle's entrants had it.
    correction: >-
      depths.csv lists the test images too.

the-icml-2013-whale-challenge-right-whale-redux:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Training and test each cover two days, where the description says four and three.

tweet-sentiment-extraction:
  - kind: defect
    severity: minor
    certain: false
    summary: >-
      A tweet or an answer that is just a word such as null or NA has been blanked.

us-patent-phrase-to-phrase-matching:
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      Nearly every test anchor also occurs in training, which makes the task easier than unseen
      anchors would.

vinbigdata-chest-xray-abnormalities-detection:
  - kind: defect
    severity: major
    certain: true
    summary: >-
      The answers are not Kaggle's consensus of radiologists: a second finding of one class is
      dropped, and one reader's mark counts as true.
  - kind: leak
    severity: minor
    certain: false
    summary: >-
      With the published seed, the sample submission's order may hint at which images have many
      findings.
    correction: >-
      The sample submission is sorted by id.

whale-categorization-playground:
  - kind: leak
    severity: major
    certain: false
    summary: >-
      The split takes the same positions from every whale's images, so the order of file names
      probably rules out many matches.
    correction: >-
      The split does not depend on which whale an image shows.
  - kind: leak
    severity: minor
    certain: true
    summary: >-
      Every whale with two or more training images is in the test set.
    correction: >-
      A whale with several training images need not be tested.
  - kind: defect
    severity: minor
    certain: true
    summary: >-
      About 26% of the images are tested, where a tenth was intended.
    correction: >-
      A tenth of the images are tested.
