#include "render/text/jump_arrows.h"

#include "base/sort.h"

// Drawing a row looks at every arrow.
enum { MOST_LANES = 6, MOST_ARROWS = 2000 };

struct jump_arrows jump_arrows_place(const struct listing *listing, const bool *is_shown)
{
    struct jump_arrows arrows = {0};
    for (uint32_t i = 0; i < listing->instructions.count && arrows.list.count < MOST_ARROWS; i++) {
        uint32_t target = listing->instructions.items[i].target, top = MIN(i, target), bottom = MAX(i, target);
        if (target != NONE && target != i && is_shown[i] && is_shown[target])
            vector_push(&arrows.list, (struct arrow){bottom - top, top, bottom, .target = target});
    }
    vector_sort_by_number(&arrows.list);
    for_each (arrow, &arrows.list) {
        unsigned taken = 0;
        for (const struct arrow *other = arrows.list.items; other < arrow; other++)
            if (other->top <= arrow->bottom && arrow->top <= other->bottom && other->lane < MOST_LANES)
                taken |= 1u << other->lane;
        arrow->lane = (unsigned)__builtin_ctz(~taken);
        arrows.lane_count = MAX(arrows.lane_count, MIN(arrow->lane + 1, MOST_LANES));
    }
    vector_keep_if(arrow, &arrows.list, arrow->lane < MOST_LANES);
    return arrows;
}

void jump_arrows_draw(const struct jump_arrows *arrows, uint32_t instruction, bool is_above, text_buffer *text)
{
    enum { UP = 1, DOWN = 2, LEFT = 4, RIGHT = 8 };
    static const char *const shapes[] = {[0] = " ",
                                         [UP | DOWN] = "│",
                                         [UP | RIGHT] = "└",
                                         [DOWN | RIGHT] = "┌",
                                         [LEFT | RIGHT] = "─",
                                         [UP | LEFT | RIGHT] = "┴",
                                         [DOWN | LEFT | RIGHT] = "┬",
                                         [UP | DOWN | LEFT | RIGHT] = "┼"};
    unsigned lanes[MOST_LANES] = {0};
    const char *tip = " ";
    for_each (arrow, &arrows->list) {
        bool goes_up = arrow->top < instruction && instruction <= arrow->bottom;
        bool goes_down = is_above ? goes_up : arrow->top <= instruction && instruction < arrow->bottom;
        lanes[arrow->lane] |= (goes_up ? UP : 0u) | (goes_down ? DOWN : 0u);
        if (goes_up == goes_down)
            continue;
        for (unsigned lane = 0; lane <= arrow->lane; lane++)
            lanes[lane] |= lane < arrow->lane ? LEFT | RIGHT : RIGHT;
        tip = arrow->target == instruction ? ">" : *tip == '>' ? tip : "─";
    }
    for (unsigned lane = arrows->lane_count; lane-- > 0;)
        text_add(text, shapes[lanes[lane]]);
    text_add(text, arrows->lane_count ? tip : "");
}
