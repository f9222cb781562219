import "/assets/frame.js";
