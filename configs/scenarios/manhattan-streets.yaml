extends: manhattan-2000
description: 2,000 vehicles and 40,000 requests a day on Manhattan's real streets.
travel: {streets: true}
