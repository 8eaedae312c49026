// Filters a profile by its frames, as --focus, --exclude, the --hide options and --short-names ask.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// The values are in the order of the choices of --hide-kind.
enum hidden_kind { HIDE_KERNEL, HIDE_USER, HIDE_JIT, HIDE_INLINED, HIDDEN_KIND_COUNT };

// The patterns are PCRE2 regular expressions, searched for in whole names. A pattern also matches the names that are
// printed as it, whole or shortened. If there are such names and it has special characters, it matches only those.
struct filter {
    string_vector focus;        // keep the stacks in which each of these matches a frame
    string_vector exclude;      // drop the stacks in which any of these does
    string_vector hide;         // drop the frames that any of these matches
    string_vector hide_modules; // drop the frames whose module's name any of these matches
    bool hide_kinds[HIDDEN_KIND_COUNT];
    bool short_names;
};

// Returns whether the filter hides frames by their module or their kind.
bool filter_hides_groups(const struct filter *filter);

// Fails if a pattern is malformed and cannot be a name either, so that this can be known before a long read.
bool filter_check(const struct filter *filter, struct error *error);

// Rewrites the profile's stacks, samples and timeline. Fails if a pattern is malformed or too slow, or if no sample is
// left.
bool profile_filter(struct profile *profile, const struct filter *filter, struct error *error);

// What a profile held before an input was added to it.
struct earlier_samples {
    struct amount *amounts; // by sample
    size_t count, timed_count;
};

// Like --focus, but only for the samples that were added since. The timeline must not have been sorted meanwhile.
bool profile_focus_added(struct profile *profile, const struct earlier_samples *earlier, const char *pattern,
                         struct error *error);

// Sets `matches` for the frames whose names match, and leaves the rest. Fails if the pattern is malformed or too slow.
bool mark_matching_frames(const struct profile *profile, const char *pattern, bool *matches, struct error *error);

// Appends the name of each frame, also of those that a filter has dropped. The names last as long as the profile.
void list_frame_names(string_vector *names, const struct profile *profile);

// Returns false only if the pattern is sound and matches none of the names.
bool matches_any_name(const string_vector *names, const char *pattern);

// Frees the lists, but not the patterns.
void filter_free(struct filter *filter);
