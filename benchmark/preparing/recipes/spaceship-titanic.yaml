table: train.csv
id: PassengerId
targets: [Transported]
sample: {Transported: false}
