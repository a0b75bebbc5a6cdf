package access

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrOutside means that a principal's "datasets" do not let it read a location. It comes
// with [ports.ErrDenied]. No other error of [Authorize] names a location.
var ErrOutside = errors.New(`the policy's "datasets" do not allow this`)

// ErrSeveralRoles means that more than one of a reader's principals may read a location, and none was chosen.
var ErrSeveralRoles = errors.New("several principals fit")

func outside(format string, args ...any) error {
	return denied("%w: "+format, slices.Concat([]any{ErrOutside}, args)...)
}

// A scope is where one principal may read. It does not change.
type scope struct {
	principal    *policy.Access
	entries      []*entry
	withoutLinks func(ports.Location) ports.Location
}

// An entry is one of a principal's datasets.
type entry struct {
	at ports.Location
	// name is the canonical one of at, and realName that of where its links lead.
	name, realName string
	rules          *policy.Access
}

func newScope(principal *policy.Access, withoutLinks func(ports.Location) ports.Location) *scope {
	s := &scope{principal: principal, withoutLinks: withoutLinks}
	byName := func(a, b ports.Location) int { return cmp.Compare(a.String(), b.String()) }
	for _, at := range slices.SortedFunc(maps.Keys(principal.Datasets), byName) {
		e := &entry{at: at, name: nameOf(at), realName: s.realNameOf(at), rules: principal.Datasets[at]}
		s.entries = append(s.entries, e)
	}
	return s
}

// nameOf ends every name with a slash, so that a prefix is made of whole parts.
func nameOf(at ports.Location) string { return contract.Canonical(at.Join("")) }

func (s *scope) realNameOf(at ports.Location) string { return nameOf(s.withoutLinks(at)) }

// entryFor returns the longest entry that holds a location, once the links of both are followed.
func (s *scope) entryFor(at ports.Location) (*entry, error) {
	who := s.principal.Principal
	realName := s.realNameOf(at)
	found := s.longest(realName, func(e *entry) string { return e.realName })
	spelled := s.longest(nameOf(at), func(e *entry) string { return e.name })
	if found == nil && spelled == nil {
		return nil, outside("principal %q has no entry for %s; use another role, or add one", who, at)
	}
	if found == nil || (spelled != nil && !found.isWithin(spelled) && !found.rules.Implies(spelled.rules)) {
		return nil, outside("a symbolic link leads %s out of the dataset %s of principal %q; "+
			"give the place where it leads an entry with the same rules", at, spelled.at, who)
	}
	for _, twin := range s.entries {
		if twin.realName == found.realName && twin != found {
			return nil, outside("the datasets %s and %s of principal %q are one place, by a symbolic link; keep one",
				found.at, twin.at, who)
		}
	}
	return found, nil
}

func (s *scope) longest(name string, nameOfEntry func(*entry) string) (longest *entry) {
	for _, e := range s.entries {
		isLonger := longest == nil || len(nameOfEntry(e)) > len(nameOfEntry(longest))
		if isLonger && strings.HasPrefix(name, nameOfEntry(e)) {
			longest = e
		}
	}
	return longest
}

func (e *entry) isWithin(other *entry) bool { return strings.HasPrefix(e.realName, other.realName) }

// rulesFrom returns the rules for a read that starts at a location. One that starts inside
// a partition's directory lacks that column, and so would be exempt from a selective filter on it.
func (s *scope) rulesFrom(r Reader) (*policy.Access, error) {
	rules := s.principal
	passed := "" // the directories that count
	if s.principal.Datasets != nil {
		e, err := s.entryFor(r.At)
		if err != nil {
			return nil, err
		}
		rules = e.rules
		passed = strings.TrimPrefix(s.realNameOf(r.At), e.realName)
	}
	if r.Remote {
		passed = s.realNameOf(r.At)
	}
	partitions, _ := partition.Read([]string{passed + "file"}, nil)
	for _, p := range partitions {
		if slices.ContainsFunc(rules.Selective, func(f *filter.Filter) bool { return f.Mentions(p.Name) }) {
			return nil, outside("principal %q has a filter on the partition %q, and %s lies inside one of its "+
				"directories; name the whole dataset", s.principal.Principal, p.Name, r.At)
		}
	}
	return rules, nil
}

// isScoped is false if the same rules hold everywhere.
func (g Grant) isScoped() bool { return g.scope != nil && g.scope.principal.Datasets != nil }

// At returns the same principal's grant for a file or a table that was found from the location.
func (g Grant) At(found ports.Location) (Grant, error) {
	if !g.isScoped() {
		return g, nil
	}
	e, err := g.scope.entryFor(found)
	if err != nil {
		return Grant{}, err
	}
	g.access = e.rules
	return g, nil
}

// Covers refuses a file that may not be read under the rules of the location that it was
// found from: it has a longer entry with other rules, or a link leads elsewhere.
func (g Grant) Covers(file ports.Location) error {
	if !g.isScoped() {
		return nil
	}
	e, err := g.scope.entryFor(file)
	if err != nil {
		return err
	}
	if !g.access.Implies(e.rules) {
		return outside("the read takes in files of %s, where principal %q has other rules; "+
			"read that dataset and its neighbours one at a time", e.at, g.Principal())
	}
	return nil
}

// choose narrows the principals that a reader may be to the one that may read the location.
func choose(p *policy.Policy, r Reader, role string) (*scope, *policy.Access, error) {
	candidates, err := p.Candidates(r.Principals, r.Purpose, role)
	if err != nil {
		return nil, nil, err
	}
	var able []string
	var chosen *scope
	var rules *policy.Access
	for _, candidate := range candidates {
		s := newScope(candidate, r.WithoutLinks)
		there, err := s.rulesFrom(r)
		if err != nil && len(candidates) == 1 {
			return nil, nil, err
		}
		if err == nil {
			able = append(able, candidate.Principal)
			chosen, rules = s, there
		}
	}
	if len(able) == 0 {
		return nil, nil, outside("none of the token's principals may read there; name one as the role to see why")
	}
	_, err = p.Access(able, r.Purpose, role) // which refuses several
	if err != nil {
		return nil, nil, InRequest(ports.Errorf(ErrSeveralRoles, "%w", err))
	}
	return chosen, rules, nil
}
