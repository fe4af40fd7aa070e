def layout_of(files):
    return None
