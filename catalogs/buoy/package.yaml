packageName: buoy
defaultChannel: alpha
channels:
- name: alpha
  currentCSV: buoy.v0.2.0
