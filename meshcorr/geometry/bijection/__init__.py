"""One-to-one maps: two surfaces are laid on one sphere, or two discs on one half of it, without overlap."""
