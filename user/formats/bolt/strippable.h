#pragma once

#include "formats/bolt/file_image.h"

/*
 * Gives BOLT's output a layout that `strip` keeps intact. Returns false if the file has no room for
 * it; it still runs.
 */
bool bolt_make_strippable(struct file_image *image);
