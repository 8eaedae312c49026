#include "object/dwarf/form.h"

int dwarf_form_size(uint32_t form, struct dwarf_format format)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return format.address_size;
    case DW_FORM_ref_addr:
        return format.version == 2 ? format.address_size : format.offset_size;
    case DW_FORM_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return format.offset_size;
    default:
        return VARIABLE_SIZE;
    }
}

struct dwarf_value dwarf_read_value(struct cursor *cursor, uint32_t form, struct dwarf_format format)
{
    struct dwarf_value value = {.form = form == DW_FORM_indirect ? (uint32_t)read_uleb(cursor) : form};
    int size = dwarf_form_size(value.form, format);
    if (size != VARIABLE_SIZE) {
        if (size == 0 || size == 16)
            cursor_skip(cursor, (uint64_t)size);
        else
            value.number = read_sized(cursor, (size_t)size);
        return value;
    }
    switch (value.form) {
    case DW_FORM_string:
        value.string = read_string(cursor);
        break;
    case DW_FORM_sdata:
        value.number = (uint64_t)read_sleb(cursor);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        value.number = read_uleb(cursor);
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_skip(cursor, read_uleb(cursor));
        break;
    case DW_FORM_block1:
        cursor_skip(cursor, read_u8(cursor));
        break;
    case DW_FORM_block2:
        cursor_skip(cursor, read_u16(cursor));
        break;
    case DW_FORM_block4:
        cursor_skip(cursor, read_u32(cursor));
        break;
    default:
        cursor_fail(cursor);
    }
    return value;
}

struct cursor dwarf_read_contribution(struct cursor *section, struct dwarf_format *format)
{
    uint64_t length = read_u32(section);
    format->offset_size = length == UINT32_MAX ? 8 : 4;
    return read_part(section, length == UINT32_MAX ? read_u64(section) : length);
}
