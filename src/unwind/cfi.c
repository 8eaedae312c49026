// The interpreter of call frame instructions: DWARF 5, section 6.4.
#include "unwind/rule.h"

enum {
    DW_CFA_nop,
    DW_CFA_set_loc,
    DW_CFA_advance_loc1,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_def_cfa_sf,
    DW_CFA_def_cfa_offset_sf,
    DW_CFA_val_offset,
    DW_CFA_val_offset_sf,
    DW_CFA_val_expression,
    DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size = 0x2e,
    DW_CFA_GNU_negative_offset_extended = 0x2f,
    // These three have an operand in their low six bits.
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
};

enum { MAX_REMEMBERED_ROWS = 8 };

struct row {
    // An expression overrides `cfa` until a register is named again. As in libgcc, the offset outlasts it.
    struct register_rule cfa, cfa_expression;
    struct register_rule registers[REGISTER_COUNT + 1]; // the last stands for all that unwinding does not need
};

struct machine {
    const struct frame_description *description;
    struct cursor code;
    uint64_t address;
    struct row row, initial, remembered[MAX_REMEMBERED_ROWS];
    size_t depth;
};

static uint8_t read_register(struct machine *machine)
{
    uint64_t number = read_uleb(&machine->code);
    return (uint8_t)MIN(number, REGISTER_COUNT);
}

static int32_t scaled(const struct machine *machine, uint64_t factor)
{
    return (int32_t)(factor * (uint64_t)machine->description->data_alignment);
}

static int32_t read_offset(struct machine *machine, bool is_signed)
{
    return scaled(machine, read_leb128(&machine->code, is_signed));
}

static struct register_rule read_expression(struct machine *machine, enum register_rule_kind kind)
{
    struct bytes expression = read_bytes(&machine->code, read_uleb(&machine->code));
    if (expression.size > INT32_MAX)
        cursor_fail(&machine->code);
    return (struct register_rule){
        .kind = (uint8_t)kind, .expression = expression.data, .offset = (int32_t)expression.size};
}

static struct register_rule read_register_rule(struct machine *machine, uint8_t opcode, uint8_t number)
{
    switch (opcode) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (struct register_rule){.kind = REGISTER_RULE_AT_OFFSET,
                                      .offset = read_offset(machine, opcode == DW_CFA_offset_extended_sf)};
    case DW_CFA_GNU_negative_offset_extended:
        return (struct register_rule){.kind = REGISTER_RULE_AT_OFFSET,
                                      .offset = scaled(machine, -read_uleb(&machine->code))};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (struct register_rule){.kind = REGISTER_RULE_IS_OFFSET,
                                      .offset = read_offset(machine, opcode == DW_CFA_val_offset_sf)};
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        return machine->initial.registers[number];
    case DW_CFA_undefined:
        return (struct register_rule){.kind = REGISTER_RULE_UNDEFINED};
    case DW_CFA_same_value:
        return (struct register_rule){.kind = REGISTER_RULE_SAME};
    case DW_CFA_register:
        return (struct register_rule){.kind = REGISTER_RULE_IN_REGISTER, .offset = read_register(machine)};
    case DW_CFA_expression:
        return read_expression(machine, REGISTER_RULE_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(machine, REGISTER_RULE_IS_EXPRESSION);
    default:
        cursor_fail(&machine->code);
        return (struct register_rule){0};
    }
}

static void define_cfa(struct machine *machine, uint8_t opcode)
{
    struct register_rule *cfa = &machine->row.cfa;
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_register) {
        cfa->kind = REGISTER_RULE_IS_OFFSET;
        cfa->number = read_register(machine);
        machine->row.cfa_expression = (struct register_rule){0};
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cfa->offset = (int32_t)read_uleb(&machine->code);
    else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        cfa->offset = read_offset(machine, true);
    else if (opcode == DW_CFA_def_cfa_expression)
        machine->row.cfa_expression = read_expression(machine, REGISTER_RULE_IS_EXPRESSION);
}

static void run_instruction(struct machine *machine)
{
    uint8_t byte = read_u8(&machine->code), opcode = byte & 0xc0 ? byte & 0xc0 : byte, operand = byte & 0x3f;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: // signatures are always taken off
    case DW_CFA_AARCH64_negate_ra_state_with_pc:
        break;
    case DW_CFA_GNU_args_size:
        read_uleb(&machine->code);
        break;
    case DW_CFA_advance_loc:
        machine->address += operand * machine->description->code_alignment;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->address +=
            read_sized(&machine->code, 1U << (opcode - DW_CFA_advance_loc1)) * machine->description->code_alignment;
        break;
    case DW_CFA_remember_state:
        if (machine->depth == MAX_REMEMBERED_ROWS)
            cursor_fail(&machine->code);
        else
            machine->remembered[machine->depth++] = machine->row;
        break;
    case DW_CFA_restore_state:
        if (machine->depth == 0)
            cursor_fail(&machine->code);
        else
            machine->row = machine->remembered[--machine->depth];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_def_cfa_expression:
        define_cfa(machine, opcode);
        break;
    default: {
        uint8_t number = byte & 0xc0 ? MIN(operand, REGISTER_COUNT) : read_register(machine);
        machine->row.registers[number] = read_register_rule(machine, opcode, number);
    }
    }
}

static bool run(struct machine *machine, struct cursor code, uint64_t address)
{
    for (machine->code = code; cursor_left(&machine->code) && machine->address <= address;)
        run_instruction(machine);
    return !machine->code.failed;
}

const struct unwind_rule *rule_from_description(const struct frame_description *description, uint64_t address,
                                                struct arena *arena)
{
    struct machine machine; // the remembered rows are too large to clear
    machine.description = description;
    machine.address = description->start;
    machine.row = machine.initial = (struct row){0};
    machine.depth = 0;
    if (!run(&machine, description->initial_instructions, address))
        return NULL;
    machine.initial = machine.row;
    const struct row *row = &machine.row;
    if (!run(&machine, description->instructions, address) || description->return_register >= REGISTER_COUNT)
        return NULL;

    size_t count = 0;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        count += row->registers[i].kind != REGISTER_RULE_SAME;
    struct unwind_rule *rule = arena_allocate(arena, sizeof *rule);
    struct register_rule *saved = arena_allocate(arena, count * sizeof *saved);
    rule->saved = saved;
    rule->kind = row->registers[description->return_register].kind == REGISTER_RULE_UNDEFINED ? RULE_ENTRY : RULE_CFI;
    rule->return_register = (uint8_t)description->return_register;
    rule->is_signal_frame = description->is_signal_frame;
    rule->cfa = row->cfa_expression.kind == REGISTER_RULE_IS_EXPRESSION ? row->cfa_expression : row->cfa;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        if (row->registers[i].kind == REGISTER_RULE_SAME)
            continue;
        saved[rule->saved_count] = row->registers[i];
        saved[rule->saved_count++].number = (uint8_t)i;
    }
    return rule;
}
