#include "profile/command.h"

#include <sys/stat.h>

// The options of perf's recorder and ours whose value may be the next word. A missing entry only makes that value pass
// for the program, whereas a wrong one would make the program's first argument pass for it.
static const char letters_with_values[] = "cCDeFGjkmoprtu";
static const char letters_with_optional_values[] = "ISz";
// clang-format off
static const char *const names_with_values[] = {
    "affinity", "branch-filter", "ca-file", "call-graph", "cgroup", "clang-opt", "clang-path", "clockid", "cluster",
    "control", "count", "cpu", "db", "db-timeout", "delay", "duration", "event", "every", "filter", "freq", "label",
    "max-size", "mmap-flush", "mmap-pages", "name", "num-thread-synthesize", "off-cpu-thresh", "output",
    "password-file", "pid", "proc-map-timeout", "realtime", "repeat", "resolution", "setup-filter", "spool",
    "spool-size", "switch-max-files", "switch-output-event", "synth", "tid", "title", "trace", "trace-budget",
    "uid", "vmlinux",
};
// clang-format on

struct recorder_option {
    char letter;       // for an option that chooses the target, its short form; else 0
    const char *value; // or NULL
    bool cuts_window;  // With it, a recording is not one whole run of its command.
};

// Returns the number of words up to the recorder's options, or 0 if the line is not a recorder's.
static size_t count_recorder_words(const string_vector *words)
{
    enum { MOST_WORDS = 6 }; // as in `perf kvm --host --guest record`
    const char *program = words->count ? base_name(words->items[0]) : "";
    if (!starts_with(program, "perf") && !ends_with(program, "perf"))
        return 0;
    for (size_t i = 1; i < MIN(words->count, MOST_WORDS); i++)
        if (equal_strings(words->items[i], "record") ||
            (i == 1 && equal_strings(program, "perflame") && equal_strings(words->items[i], "run")))
            return i + 1;
    return 0;
}

static const char *take_word(const string_vector *words, size_t *next)
{
    return *next < words->count ? words->items[(*next)++] : NULL;
}

static struct recorder_option read_long_option(const char *text, const string_vector *words, size_t *next)
{
    static const struct {
        const char *name;
        char letter;
    } targets[] = {{"pid", 'p'}, {"tid", 't'}, {"all-cpus", 'a'}, {"cgroup", 'G'}};
    static const char *const windows[] = {"cpu",      "delay",     "duration",      "every",
                                          "max-size", "overwrite", "switch-output", "uid"};
    size_t length = strcspn(text, "=");
    AUTO_FREE char *name = format_string("%.*s", (int)length, text);
    struct recorder_option option = {.value = text[length] ? text + length + 1 : NULL,
                                     .cuts_window = is_one_of(name, windows, COUNT_OF(windows))};
    if (is_one_of(text, names_with_values, COUNT_OF(names_with_values)))
        option.value = take_word(words, next);
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (equal_strings(name, targets[i].name))
            option.letter = targets[i].letter;
    return option;
}

static struct recorder_option read_letters(const char *letters, const string_vector *words, size_t *next)
{
    struct recorder_option option = {0};
    for (; *letters && !strchr(letters_with_optional_values, *letters); letters++) {
        if (*letters == 'a')
            option.letter = 'a';
        if (!strchr(letters_with_values, *letters))
            continue;
        const char *value = letters[1] ? letters + 1 : take_word(words, next);
        option.cuts_window = strchr("CDu", *letters);
        return strchr("ptG", *letters) ? (struct recorder_option){.letter = *letters, .value = value} : option;
    }
    return option;
}

// Moves `next` past the recorder's options, and appends those that choose the target to `targets`. Returns whether
// any of them makes the recording a window.
static bool skip_recorder_options(const string_vector *words, size_t *next, text_buffer *targets)
{
    bool is_window = false;
    while (*next < words->count && *words->items[*next] == '-') {
        const char *word = take_word(words, next);
        if (equal_strings(word, "--"))
            break;
        struct recorder_option option =
            word[1] == '-' ? read_long_option(word + 2, words, next) : read_letters(word + 1, words, next);
        if (option.letter)
            text_format(targets, " -%c%s%s", option.letter, option.value ? " " : "", option.value ? option.value : "");
        is_window |= option.letter || option.cuts_window;
    }
    return is_window;
}

bool command_is_whole_run(const string_vector *words)
{
    size_t next = count_recorder_words(words);
    AUTO_FREE text_buffer targets = {0};
    return next && !skip_recorder_options(words, &next, &targets) && next < words->count;
}

static bool is_regular_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool names_file(const char *word, const char *folder)
{
    AUTO_FREE char *in_folder = folder && *word != '/' ? format_string("%s/%s", folder, word) : NULL;
    return is_regular_file(word) || (in_folder && is_regular_file(in_folder));
}

// A secret stays one even if a file happens to have its name.
static bool announces_secret(const char *word)
{
    static const char *const endings[] = {"password", "passwd", "passphrase", "pass", "secret", "token", "key"};
    for (size_t i = 0; *word == '-' && i < COUNT_OF(endings); i++)
        if (ends_with(word, endings[i]))
            return true;
    return false;
}

void command_add_shareable(text_buffer *text, const string_vector *words, const char *folder)
{
    size_t recorder_words = count_recorder_words(words), next = recorder_words;
    AUTO_FREE text_buffer targets = {0};
    if (recorder_words)
        skip_recorder_options(words, &next, &targets);
    const char *program = take_word(words, &next);
    if (program && *program != '-' && (!strchr(program, '=') || names_file(program, folder))) {
        text_add(text, base_name(program));
        for (; next < words->count; next++)
            if (!announces_secret(words->items[next - 1]) && names_file(words->items[next], folder))
                text_format(text, " %s", words->items[next]);
    } else if (recorder_words) {
        text_format(text, "%s %s%s", base_name(words->items[0]), words->items[recorder_words - 1],
                    text_string(&targets));
    }
}

void command_add_shareable_line(text_buffer *text, const char *line, const char *folder)
{
    AUTO_FREE char *copy = copy_string(line);
    char *rest = copy;
    AUTO_FREE string_vector words = {0};
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word)
            vector_push(&words, word);
    command_add_shareable(text, &words, folder);
}

void command_add_files(text_buffer *text, const string_vector *words, const char *folder)
{
    enum { MOST_FILES = 16 }; // A linker may have thousands.
    const char *files[MOST_FILES];
    size_t count = 0;
    for (size_t i = 1; i < words->count && count < MOST_FILES; i++) {
        const char *word = words->items[i];
        if (*word == '-' || announces_secret(words->items[i - 1]) || is_one_of(word, files, count))
            continue;
        AUTO_FREE char *path = *word == '/' ? copy_string(word) : format_string("%s/%s", folder, word);
        if (!is_regular_file(path))
            continue;
        text_format(text, "%s%s", count ? " " : "", word);
        files[count++] = word;
    }
}

void command_set_from_title(struct profile *profile, uint32_t title)
{
    const char *line = profile_text(profile, title);
    bool has_options = strchr(line, '=');
    for (const char *dash = line; (dash = strstr(dash, " -")); dash++)
        has_options |= dash[2] && dash[2] != ' ';
    AUTO_FREE text_buffer command = {0};
    if (has_options)
        command_add_shareable_line(&command, line, NULL);
    profile->command = has_options ? profile_string(profile, command.items) : title;
}
