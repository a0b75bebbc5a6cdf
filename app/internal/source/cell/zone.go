package cell

import "regexp"

// zoneName is what Go, Java and JavaScript write after an offset: CET, Europe/Paris,
// [Europe/Paris] or (Central European Time). It leaves out words that would change
// the meaning, such as PM and BC.
var zoneName = regexp.MustCompile(`^(?: ?\[!?[A-Za-z][\w/+:-]*\]| \(\pL[\pL\d .&+:'-]{2,}\)` +
	`| [A-Za-z]+(?:/[\w+-]+)+| (?:UTC|MSK|MSD|WIB|WITA|[A-Z][A-Zh]{1,3}T))$`)

// isZoneName reports whether the text that is left after an offset only names the zone.
func (s scanner) isZoneName(offset int64) bool {
	if len(s) > 2 && s[0] == ' ' && (s[1] == '+' || s[1] == '-') { // a zone with no letters, such as +03
		s = s[1:]
		again, ok := s.signedOffset()
		return ok && again == offset && len(s) == 0
	}
	return zoneName.Match(s)
}
