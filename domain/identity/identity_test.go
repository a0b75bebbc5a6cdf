package identity

import (
	"encoding/base64"
	"strings"
	"testing"
	"unicode/utf8"
)

const signature = "Qm7xT2vKp9LdW4sYh8NcR1zJf6GbA3uEo5XiM0tVyHk"

func encode(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }

func jwt(claims string) string {
	return encode(`{"alg":"HS256","typ":"JWT"}`) + "." + encode(claims) + "." + signature
}

var (
	user    = jwt(`{"sub":"ana","client_id":"cli"}`)
	machine = jwt(`{"client_id":"loader","azp":"party"}`)
)

func TestResolve(t *testing.T) {
	for name, tc := range map[string]struct{ explicit, token, want, warning string }{
		"subject overrides context": {"bo", user, "ana", "overridden"},
		"context beats client":      {"bo", machine, "bo", ""},
		"context alone":             {" bo ", "", "bo", ""},
		"subject alone":             {"", user + "\n", "ana", ""},
		"client_id":                 {"", machine, "loader", "machine token"},
		"azp":                       {"", jwt(`{"sub":"","azp":"party"}`), "party", "machine token"},
		"nothing":                   {" ", "\n", "undefined", ""},

		"dotted name":            {"etl.nightly.v2", "", "etl.nightly.v2", ""},
		"name with bearer":       {"Bearer Bonds Team", "", "Bearer Bonds Team", ""},
		"token as context":       {user, "", "ana", ""},
		"bearer as context":      {"bearer  " + user, machine, "ana", ""},
		"header as context":      {`"Authorization: Bearer ` + user + `"`, "", "ana", ""},
		"machine as context":     {machine, "", "loader", "machine token"},
		"two tokens":             {jwt(`{"sub":"bo"}`), user, "ana", "overridden"},
		"opaque bearer":          {"Bearer s3cr3t", "", "undefined", "user context was ignored"},
		"broken context":         {user[:50], machine, "loader", "user context was ignored"},
		"broken token":           {"", "opaque", "undefined", "the token was ignored"},
		"context, broken token":  {"bo", user[:50], "bo", ""},
		"no claims":              {"", jwt(`{"SUB":"x","sub":null,"azp":["y"]}`), "undefined", "ignored"},
		"numeric subject":        {"", jwt(`{"sub":12345678901234567890}`), "12345678901234567890", ""},
		"random subject":         {"", jwt(`{"sub":"` + signature + `"}`), signature, ""},
		"token inside the claim": {"", jwt(`{"sub":"` + user + `"}`), "undefined", "ignored"},
	} {
		got := Resolve(tc.explicit, tc.token)
		if got.Name != tc.want || !strings.Contains(got.Warning, tc.warning) || (got.Warning == "") != (tc.warning == "") {
			t.Errorf("%s: got %+v, want %q and a warning with %q", name, got, tc.want, tc.warning)
		}
	}
}

func TestNoPartOfABrokenTokenIsRecorded(t *testing.T) {
	var broken []string
	for i := 3; i < len(user); i++ {
		broken = append(broken, user[:i], user[:i]+"!"+user[i:], user[:i]+"\n"+user[i:], user[:i]+user[i+1:])
		if i < len(user)-len(signature)-1 {
			broken = append(broken, user[i:])
		}
	}
	for _, token := range broken {
		for _, id := range []Identity{Resolve(token, ""), Resolve("", token), Resolve(token, user), Resolve("job "+token, machine)} {
			for i := range len(user) - 5 {
				if strings.Contains(id.Name+id.Warning, user[i:i+6]) {
					t.Fatalf("%q gave %+v", token, id)
				}
			}
		}
	}
}

func TestScrub(t *testing.T) {
	for text, want := range map[string]string{
		"load " + user + " now":                      "load [token] now",
		"a=" + user + "&b=" + machine:                "a=[token]&b=[token]",
		"job_" + user[:30]:                           "[token]",
		user[:40] + "\r\n" + user[40:] + " x":        "[token] x",
		encode("{\n \"alg\": \"none\"}") + ".e30.":   "[token]",
		"eyJhIjoxfQ==.eyJhIjoxfQ==.c2ln, and":        "[token], and",
		"with Bearer 0123456789abcdef0123 for tests": "with Bearer [token] for tests",
	} {
		if got := Scrub(text); got != want {
			t.Errorf("Scrub(%q) = %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{
		"", "etl.nightly.v2", "bearer bonds report", "surveyJobsNightly.v2.final", "ana@example.org", "für März\nzwei",
		"com.acme.NightlyCustomerAggregationJobForRegion2Production", "arn:aws:iam::123456789012:role/etl",
	} {
		if got := Scrub(text); got != text {
			t.Errorf("Scrub(%q) = %q", text, got)
		}
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("Bearer ", machine)
	f.Add("a.b.c\xff", "..")
	f.Fuzz(func(t *testing.T, text, token string) {
		if id := Resolve(text, token); id.Name == "" || !utf8.ValidString(id.Name) {
			t.Errorf("got %+v", id)
		}
		mixed := text + user + token
		id := Resolve(mixed, "")
		if out := Scrub(mixed) + id.Name + id.Warning; !strings.Contains(text+token, signature) && strings.Contains(out, signature) {
			t.Errorf("the signature is in %q", out)
		}
	})
}
