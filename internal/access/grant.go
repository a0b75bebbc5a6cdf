// Package access makes the security decisions: whom a policy lets read, which files
// may be believed, what a reader sees of them, and what a write must encrypt.
package access

import (
	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// A Reader is someone who asks to read.
type Reader struct {
	// Verified is set if a token has proved that the reader holds Principals.
	Verified   bool
	Principals []string
	Purpose    string
	Role       string
	// At is where the read starts, and WithoutLinks says where a location's symbolic
	// links lead. Only a principal with datasets needs them.
	At           ports.Location
	WithoutLinks func(ports.Location) ports.Location
	// Remote is set for a reader who has only a name for At, and no way to the files.
	Remote bool
	// NoVerify asks to read with no key, and so without verifying any footer.
	NoVerify bool
	// ForWrite means that the rows are the source of a write. Such a source may be
	// plaintext against the rules, and must be seen whole.
	ForWrite bool
}

// A Grant is what the policy lets one reader do at one location.
type Grant struct {
	policy   *policy.Policy
	access   *policy.Access // has no Principal, and hides nothing, if the read is not governed
	scope    *scope         // nil if the read is not governed
	noVerify bool
	forWrite bool
}

// Authorize finds the reader's principal, if the policy has any. p may be nil.
func Authorize(p *policy.Policy, r Reader) (Grant, error) {
	grant := Grant{policy: p, access: &policy.Access{}, noVerify: r.NoVerify, forWrite: r.ForWrite}
	role := identity.Scrub(r.Role)
	switch {
	case !p.GovernsReads() && role != "":
		return Grant{}, denied("role %q cannot be taken, since there is no policy with principals", role)
	case !p.GovernsReads():
		return grant, nil
	case !r.Verified:
		return Grant{}, denied("the policy has principals, and there is no way to verify who is reading; " +
			"set auth.issuer or auth.jwks_url")
	case r.NoVerify:
		return Grant{}, denied("the policy has principals, so a file cannot be read without verifying it")
	}
	var err error
	grant.scope, grant.access, err = choose(p, r, role)
	if err != nil {
		return Grant{}, err
	}
	return grant, nil
}

// PlaintextSource is the grant that anyone has for the source of a write, as long
// as none of its files needs a key.
func PlaintextSource(p *policy.Policy) Grant {
	return Grant{policy: p, access: &policy.Access{}, forWrite: true}
}

// Upkeep is the grant for writing files again as they are, which shows nobody any row.
func Upkeep(p *policy.Policy) Grant { return Grant{policy: p, access: &policy.Access{}} }

// Principal is empty if the read is not governed.
func (g Grant) Principal() string { return g.access.Principal }

// MayWrite reports whether the gateway may append to the location for this reader.
func (g Grant) MayWrite() bool { return g.access.Write }

// MayChooseFiles reports whether the reader's filter may decide which files are
// opened. A principal's may not, since its masks depend on the tags of every file.
func (g Grant) MayChooseFiles() bool { return g.Principal() == "" }

// MaySampleRows reports whether stored rows may shape the result's schema. For a
// principal, that would tell of rows that may be hidden.
func (g Grant) MaySampleRows() bool { return g.Principal() == "" }

// Limit returns the most rows that a read gives, or nil, and whether the policy's cap decides that.
func (g Grant) Limit(asked *int64) (limit *int64, capped bool) {
	most := g.access.Cap
	if most == nil || g.forWrite || (asked != nil && *asked <= *most) {
		return asked, false
	}
	return most, true
}

func denied(format string, args ...any) error { return ports.Errorf(ports.ErrDenied, format, args...) }

func invalid(format string, args ...any) error {
	return ports.Errorf(ports.ErrInvalid, format, args...)
}
