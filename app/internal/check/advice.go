package check

import (
	"github.com/holonomy-go/holonomy/app/internal/cast"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/remedy"
)

// advise adds the option that would settle each mismatch between the data's columns and the contract's.
func advise(found []contract.Violation, actual, wanted []contract.Column) []contract.Violation {
	from := typesByPath(actual)
	to := typesByPath(wanted)
	isExtra := map[string]bool{}
	for _, c := range actual {
		_, isWanted := to[c.Name]
		isExtra[c.Name] = !isWanted
	}
	for i, v := range found {
		switch {
		case v.Rule == contract.RuleUnexpectedColumn && isExtra[v.Column]:
			found[i].Remedies = remedy.Set(remedy.ExtraColumn)
		case v.Rule == contract.RuleType && cast.Possible(from[v.Column], to[v.Column]):
			found[i].Remedies = remedy.Set(remedy.Cast)
		}
	}
	return found
}

func typesByPath(columns []contract.Column) map[string]scalar.Type {
	types := map[string]scalar.Type{}
	for path, c := range contract.Walk(columns) {
		types[path.String()] = c.Type
	}
	return types
}
