// A small program to profile: it makes up a text, counts its words in a hash table, and ranks them.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEP __attribute__((noinline))

enum { WORDS = 400000, BUCKETS = 1 << 14, ROUNDS = 12 };

struct entry {
    struct entry *next;
    char *word;
    unsigned count;
};

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

static STEP char *write_text(uint32_t seed)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    for (int i = 0; stream && i < WORDS; i++)
        fprintf(stream, "word%u ", next_random(&seed) % (1 + next_random(&seed) % 90000));
    if (!stream || fclose(stream) != 0)
        exit(1);
    return text;
}

static uint32_t hash_word(const char *word)
{
    uint32_t hash = 2166136261;
    for (; *word; word++)
        hash = (hash ^ (unsigned char)*word) * 16777619;
    return hash;
}

static struct entry *find_entry(struct entry *entry, const char *word)
{
    while (entry && strcmp(entry->word, word) != 0)
        entry = entry->next;
    return entry;
}

static STEP size_t count_words(char *text, struct entry *entries)
{
    static struct entry *buckets[BUCKETS];
    memset(buckets, 0, sizeof buckets);
    size_t count = 0;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        struct entry **bucket = &buckets[hash_word(word) % BUCKETS], *entry = find_entry(*bucket, word);
        if (!entry) {
            entries[count] = (struct entry){*bucket, word, 0};
            entry = *bucket = &entries[count++];
        }
        entry->count++;
    }
    return count;
}

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count) : strcmp(a->word, b->word);
}

static STEP unsigned rank_words(struct entry *entries, size_t count)
{
    qsort(entries, count, sizeof *entries, compare_entries);
    return entries[0].count;
}

int main(void)
{
    unsigned most = 0;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        char *text = write_text(round);
        struct entry *entries = calloc(WORDS, sizeof *entries);
        most += entries ? rank_words(entries, count_words(text, entries)) : 0;
        free(entries);
        free(text);
    }
    return most == 0;
}
