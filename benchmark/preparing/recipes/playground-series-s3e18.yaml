table: train.csv
id: id
targets: [EC1, EC2]
hide: [EC3, EC4, EC5, EC6]
sample: {EC1: 0.5, EC2: 0.5}
