table: train.csv
id: id
targets: [formation_energy_ev_natom, bandgap_energy_ev]
renumber_ids: true
sample: {formation_energy_ev_natom: 0.1779, bandgap_energy_ev: 1.8892}
files:
  - {from: "train/{id}/geometry.xyz", to: "{part}/{id}/geometry.xyz", optional: true}
