package filter

// AllOf returns a predicate that holds where all of these do. It does not change them.
func AllOf(parts ...*Predicate) *Predicate { return join(All, parts) }

// join makes one list of the values that several parts compare one column with, so that
// the column is tested once: a = 1 OR a = 2 is a IN (1, 2), and a <> 1 AND a <> 2 is
// a NOT IN (1, 2). None of these holds for a null.
func join(op Op, parts []*Predicate) *Predicate {
	joined := &Predicate{Op: op}
	lists := map[string]*Predicate{}
	for _, part := range flattened(op, parts) {
		if part.Op != In || part.Negated != (op == All) {
			joined.Parts = append(joined.Parts, part)
			continue
		}
		list := lists[part.Column.Key()]
		if list == nil || list.Type != part.Type {
			list = &Predicate{Op: In, Column: part.Column, Type: part.Type, Negated: part.Negated}
			lists[part.Column.Key()] = list
			joined.Parts = append(joined.Parts, list)
		}
		list.Values = append(list.Values, part.Values...)
	}
	if len(joined.Parts) == 1 {
		return joined.Parts[0]
	}
	return joined
}

// flattened drops the parentheses that change nothing, as in a OR (b OR c).
func flattened(op Op, parts []*Predicate) []*Predicate {
	flat := make([]*Predicate, 0, len(parts))
	for _, part := range parts {
		if part.Op == op {
			flat = append(flat, part.Parts...)
		} else {
			flat = append(flat, part)
		}
	}
	return flat
}
