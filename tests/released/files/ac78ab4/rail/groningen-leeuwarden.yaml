# The line description that `openhail rail build` reads. docs/rail.md explains the keys.
format: 1
name: Groningen–Leeuwarden
published_name: Groningen - Leeuwarden
timezone: Europe/Amsterdam
turn_min: 5
headway_min: 3
points:
  - {code: LW, name: Leeuwarden, km: 26.0, kind: terminal}
  - {code: LWC, name: Leeuwarden Camminghaburen, km: 29.7, kind: halt, tracks: 1}
  - {code: HDG, name: Hurdegaryp, km: 36.1, kind: loop, tracks: 2}
  - {code: FWD, name: Feanwâlden, km: 40.2, kind: halt, tracks: 2}
  - {code: DWE, name: De Westereen, km: 43.6, kind: halt, tracks: 2}
  - {code: BP, name: Buitenpost, km: 50.9, kind: loop, tracks: 2}
  - {code: GK, name: Grijpskerk, km: 61.9, kind: halt, tracks: 2}
  - {code: J1, name: End of double track east of Grijpskerk, km: 63.69, kind: junction}
  - {code: ZH, name: Zuidhorn, km: 68.7, kind: loop, tracks: 2}
  - {code: J2, name: End of double track west of Groningen, km: 76.86, kind: junction}
  - {code: GN, name: Groningen, km: 80.4, kind: terminal}
single_track:
  - {ends: [LW, HDG], km: [26.66, 35.76]}
  - {ends: [HDG, FWD], km: [36.41, 39.98]}
  - {ends: [J1, ZH], km: [63.69, 68.21]}
  - {ends: [J2, GN], km: [76.86, 79.84]}
credits:
  - "Disruptions (CC BY 4.0), stations and timetable: Rijden de Treinen"
  - "Tracks, course and level crossings: ProRail (openspoor, MIT licence)"
  - "Station kilometres: German Wikipedia"
