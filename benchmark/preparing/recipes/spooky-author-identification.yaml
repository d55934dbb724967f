table: train.csv
id: id
targets: [author]
one_hot: true
sample: {EAP: 0.403493538995863, HPL: 0.287808366106543, MWS: 0.308698094897594}
