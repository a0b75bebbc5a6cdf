// Package identity decides who is recorded as the author of an operation.
//
// Tokens are read here and never verified, so the result is a record and not a
// proof. No part of a token is ever in it.
package identity

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

const undefined = "undefined"

// An Identity is the name to record, with a warning for the user or "".
type Identity struct{ Name, Warning string }

// Resolve chooses between the caller's explicit context and the ambient token,
// either of which may be empty. The first of these that exists is recorded:
//
//  1. the token's "sub", with a warning if it overrides a context;
//  2. the context;
//  3. the token's "client_id" or else its "azp", with a warning;
//  4. "undefined".
//
// A context that holds a token stands for that token's claims. If they cannot
// be read, it counts as no context and gives a warning.
func Resolve(explicit, token string) Identity {
	given, ambient := fromContext(explicit), readClaims(token)
	switch {
	case ambient.subject != "" && given != Identity{}:
		return Identity{ambient.subject, fmt.Sprintf("the user context was overridden by the token's subject %q", ambient.subject)}
	case given.Name != "":
		return given
	case strings.TrimSpace(token) == "":
		return Identity{undefined, given.Warning}
	}
	id := ambient.identity("the token")
	if given.Warning != "" {
		id.Warning = given.Warning + "; " + id.Warning
	}
	id.Name = cmp.Or(id.Name, undefined)
	return id
}

var bearerOnly = regexp.MustCompile(`(?i)^bearer\s+\S+$`)

func fromContext(explicit string) Identity {
	explicit = strings.TrimSpace(strings.ToValidUTF8(explicit, "\uFFFD"))
	// Nothing around a token is kept either: it may be the rest of a broken one.
	if bearerOnly.MatchString(explicit) || Scrub(explicit) != explicit {
		return readClaims(explicit).identity("the token given as the user context")
	}
	return Identity{Name: explicit}
}

type claims struct{ subject, client string }

func (c claims) identity(source string) Identity {
	switch {
	case c.subject != "":
		return Identity{Name: c.subject}
	case c.client != "":
		return Identity{c.client, fmt.Sprintf("%s is a machine token with no subject, so its client %q is recorded", source, c.client)}
	}
	return Identity{Warning: source + " was ignored: it is not a JWT with a sub, client_id or azp claim"}
}

// readClaims returns no claims for what is not a JWT.
func readClaims(token string) claims {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	// Unlike a struct, a map does not take "SUB" for "sub".
	var fields map[string]json.RawMessage
	if err != nil || json.Unmarshal(payload, &fields) != nil {
		return claims{}
	}
	claim := func(name string) string {
		var text string
		if json.Unmarshal(fields[name], &text) != nil {
			var number json.Number // some issuers number their users
			_ = json.Unmarshal(fields[name], &number)
			text = number.String()
		}
		if Scrub(text) != text {
			return ""
		}
		return strings.TrimSpace(text)
	}
	return claims{claim("sub"), cmp.Or(claim("client_id"), claim("azp"))}
}
