/* A full-screen terminal view, which reads single keys and draws each frame over the last. */
#pragma once

#include "report/live/feed.h"
#include "report/terminal.h"

struct screen;

/* Stands in for a key when the frame must be drawn anew, as after a change of size. */
#define KEY_REDRAW '\f'

typedef void key_handler(char key, void *data);

/* NULL unless stdin and stdout are a capable terminal, with this process in the foreground. */
struct screen *screen_open(struct feed *feed, key_handler *on_key, void *data);

/* Gives the terminal back as it was, then shows the messages that were held back. */
void screen_close(struct screen *screen);

void screen_size(unsigned *width, unsigned *height);

/* Shows as many of the lines as fit, with the footer in the last row. */
void screen_show(struct screen *screen, const char *lines, const char *footer);
