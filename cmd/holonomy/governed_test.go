package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/holonomy-go/holonomy/internal/oidctest"
)

// startIssuer gives a script an issuer of its own at $ISSUER, good tokens in
// $RS256 and $ES256, and bad ones in $expired and the like.
func startIssuer(env *testscript.Env) {
	s := oidctest.New()
	env.Defer(s.Close)
	env.Values["issuer"] = s
	env.Setenv("ISSUER", s.URL)
	env.Setenv("RS256", s.Token("RS256", oidctest.Claims{"sub": "rita"}))
	env.Setenv("ES256", s.Token("ES256", oidctest.Claims{"sub": "emil"}))
	for name, token := range s.BadTokens() {
		env.Setenv(name, token)
	}
}

// issuer changes how the script's issuer behaves, or checks one of its counts.
func issuer(ts *testscript.TestScript, args []string) {
	s := ts.Value("issuer").(*oidctest.Server)
	switch args[0] {
	case "up", "down":
		s.Down.Store(args[0] == "down")
	case "brief":
		s.Brief.Store(true)
	case "confidential":
		s.Confidential.Store(true)
	default:
		counts := map[string]int64{"requests": s.Requests.Load(), "refreshes": s.Refreshes.Load()}
		if got, known := counts[args[0]]; !known || fmt.Sprint(got) != args[1] {
			ts.Fatalf("the counts are %v", counts)
		}
	}
}

// private checks that only a file's owner can use it.
func private(ts *testscript.TestScript, args []string) {
	info, err := os.Stat(ts.MkAbs(args[0]))
	ts.Check(err)
	if info.Mode().Perm()&0o077 != 0 {
		ts.Fatalf("its mode is %v", info.Mode())
	}
}

// setFrom sets a variable to a file's one line.
func setFrom(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile(args[1])))
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for _, below := range command.Commands() {
			check(below)
		}
	}
	check((&cli{}).root())
}
