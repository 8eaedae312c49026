#include "render/terminal/screen.h"

#include "base/library.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

// clang-format off
#define CURSES_FUNCTIONS(X) \
    X(newterm) X(delscreen) X(endwin) X(newwin) X(cbreak) X(noecho) X(keypad) X(curs_set) X(set_escdelay) \
    X(start_color) X(use_default_colors) X(init_pair) X(werase) X(getmaxx) X(getmaxy) X(wmove) X(whline) X(wattrset) \
    X(waddstr) X(nodelay) X(wgetch)
// clang-format on

enum { ESCAPE_MILLISECONDS = 50 };

struct screen {
#define DECLARE(name) __typeof__(name) *name;
    CURSES_FUNCTIONS(DECLARE)
    FILE *keyboard;
    SCREEN *terminal;
    WINDOW *window;
    sigset_t usual_mask;
    bool has_colour;
    attr_t row_attributes;
    size_t room; // in the row
};

bool screen_check(struct error *error)
{
    return isatty(STDOUT_FILENO) ||
           fail(error, "--tui needs a terminal, and standard output is none. Use --tree for text, or `ssh -t`");
}

static bool start(struct screen *screen, struct error *error)
{
#define LIST(name) {#name, &screen->name},
    const struct library_function functions[] = {CURSES_FUNCTIONS(LIST)};
    if (!load_library("libncursesw.so.6", functions, COUNT_OF(functions)))
        return fail(error, "the terminal browser needs ncurses. Install libncursesw6, or use `perflame report --tree`");
    if (!(screen->keyboard = fopen("/dev/tty", "re")))
        return fail(error, "cannot read the keyboard: /dev/tty: %s", strerror(errno));
    // Names are UTF-8 here as in every output, and servers often have no locale set.
    if (!setlocale(LC_CTYPE, "") || !equal_strings(nl_langinfo(CODESET), "UTF-8"))
        setlocale(LC_CTYPE, "C.UTF-8");
    const char *type = getenv("TERM");
    screen->terminal = type && !equal_strings(type, "dumb") ? screen->newterm(type, stdout, screen->keyboard) : NULL;
    return screen->terminal ||
           fail(error, "cannot drive a terminal of type '%s'. Set TERM, to xterm for example", type ? type : "");
}

struct screen *screen_open(struct error *error)
{
    struct screen *screen = allocate(1, sizeof *screen);
    // ncurses would miss a change of size that comes while it draws, so those are let in only while we wait.
    sigset_t resizing;
    sigemptyset(&resizing);
    sigaddset(&resizing, SIGWINCH);
    pthread_sigmask(SIG_BLOCK, &resizing, &screen->usual_mask);
    if (!start(screen, error)) {
        screen_close(screen);
        return NULL;
    }
    screen->window = screen->newwin(0, 0, 0, 0);
    screen->cbreak();
    screen->noecho();
    screen->keypad(screen->window, true);
    screen->nodelay(screen->window, true);
    screen->curs_set(0);
    screen->set_escdelay(ESCAPE_MILLISECONDS);
    screen->has_colour = printer_open(stdout).has_colour && screen->start_color() == OK &&
                         screen->use_default_colors() == OK && screen->init_pair(STYLE_RED, COLOR_RED, -1) == OK;
    return screen;
}

void screen_close(struct screen *screen)
{
    if (screen->terminal) {
        screen->endwin();
        screen->delscreen(screen->terminal);
    }
    if (screen->keyboard)
        fclose(screen->keyboard);
    pthread_sigmask(SIG_SETMASK, &screen->usual_mask, NULL);
    free(screen);
}

void screen_clear(struct screen *screen, size_t *width, size_t *height)
{
    screen->werase(screen->window);
    *width = (size_t)MAX(screen->getmaxx(screen->window), 1);
    *height = (size_t)MAX(screen->getmaxy(screen->window), 1);
}

void screen_begin_row(struct screen *screen, size_t row, bool inverted)
{
    int width = screen->getmaxx(screen->window);
    screen->row_attributes = inverted ? A_REVERSE : A_NORMAL;
    screen->room = screen->wmove(screen->window, (int)row, 0) == OK ? (size_t)width : 0;
    screen->wattrset(screen->window, (int)screen->row_attributes);
    if (screen->room)
        screen->whline(screen->window, ' ' | screen->row_attributes, width);
}

void screen_add(struct screen *screen, enum text_style style, const char *text)
{
    attr_t attributes = style == STYLE_BOLD                        ? A_BOLD
                        : style == STYLE_FAINT                     ? A_DIM
                        : style == STYLE_RED && screen->has_colour ? NCURSES_BITS(STYLE_RED, 0)
                                                                   : A_NORMAL;
    size_t columns = screen->room;
    AUTO_FREE char *fitting = format_string("%.*s", (int)size_of_columns(text, &columns), text);
    screen->wattrset(screen->window, (int)(screen->row_attributes ? screen->row_attributes : attributes));
    screen->waddstr(screen->window, fitting);
    screen->room = text[strlen(fitting)] ? 0 : screen->room - columns;
}

int screen_wait_for_key(struct screen *screen, int descriptor)
{
    static const int keys[][2] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_ENTER, PRESS_ENTER},
        {'\n', PRESS_ENTER},      {'\r', PRESS_ENTER},        {KEY_BACKSPACE, PRESS_BACKSPACE},
        {0x7f, PRESS_BACKSPACE},  {'\b', PRESS_BACKSPACE},
    };
    int key = screen->wgetch(screen->window);
    if (key == ERR) {
        struct pollfd watched[] = {{fileno(screen->keyboard), POLLIN, 0}, {descriptor, POLLIN, 0}};
        if (ppoll(watched, COUNT_OF(watched), NULL, &screen->usual_mask) < 0)
            return errno == EINTR ? PRESS_OTHER : PRESS_END_OF_INPUT;
        if (!watched[0].revents)
            return PRESS_OTHER;
        if ((key = screen->wgetch(screen->window)) == ERR)
            return PRESS_END_OF_INPUT;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (key == keys[i][0])
            return keys[i][1];
    return key > 0xff ? PRESS_OTHER : key;
}
