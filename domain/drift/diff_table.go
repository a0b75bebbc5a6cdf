package drift

import (
	"slices"

	"github.com/holonomy-go/holonomy/domain/contract"
)

// tableRules counts any change of the key as breaking: writers may have
// duplicates under the new one, and readers may rely on the old one.
func (d *differ) tableRules(from, to *contract.Contract) {
	was, is := from.PrimaryKey, to.PrimaryKey
	switch {
	case slices.Equal(was, is):
	case len(was) == 0:
		d.note(PrimaryKey, nil, breaking, "gains the primary key %q, so duplicates and nulls are refused", is)
	case len(is) == 0:
		d.note(PrimaryKey, nil, breaking, "loses its primary key %q, so readers may meet duplicates", was)
	case slices.Equal(slices.Sorted(slices.Values(was)), slices.Sorted(slices.Values(is))):
		d.note(PrimaryKey, nil, compatible, "has its primary key in another order")
	default:
		d.note(PrimaryKey, nil, breaking, "changes its primary key from %q to %q", was, is)
	}
	if to.MinRows > from.MinRows {
		d.note(MinRows, nil, breaking, "raises its min_rows, which can refuse data that was valid")
	} else if to.MinRows < from.MinRows {
		d.note(MinRows, nil, compatible, "lowers its min_rows")
	}
}

func (d *differ) unique(path contract.Path, was, is *contract.Column) {
	if is.Unique && !was.Unique {
		d.note(Unique, path, breaking, "becomes unique, so duplicates are refused")
	} else if was.Unique && !is.Unique {
		d.note(Unique, path, breaking, "stops being unique, so readers may meet duplicates")
	}
}

func (d *differ) length(path contract.Path, was, is *contract.Column) {
	hasLowerMax := is.MaxLength != 0 && (was.MaxLength == 0 || is.MaxLength < was.MaxLength)
	switch {
	case was.MinLength == is.MinLength && was.MaxLength == is.MaxLength:
	case is.MinLength > was.MinLength || hasLowerMax:
		d.note(Length, path, breaking, "limits its length further, which can refuse data that was valid")
	default:
		d.note(Length, path, compatible, "limits its length less, and what was valid still is")
	}
}
