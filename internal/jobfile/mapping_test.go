package jobfile

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/internal/config/configtest"
)

func TestRenamesKeepTheirSpelling(t *testing.T) {
	m := configtest.NewMachine(t)
	want := map[string]string{"Customer ID": "id", "User.Mail": "Email", "user.mail": "b", "2026": "year"}
	for name, text := range map[string]string{
		"jobs.yaml": jobText + "    cast: true\n" +
			"    rename: {Customer ID: id, User.Mail: Email, user.mail: b, 2026: year}\n",
		"jobs.toml": "[[jobs]]\nname = 'a'\nsource = 'in'\ntarget = 'out'\ncast = true\n" +
			"rename = {'Customer ID' = 'id', 'User.Mail' = 'Email', 'user.mail' = 'b', 2026 = 'year'}\n",
	} {
		f, err := Load(m.Write(name, text))
		m.OK(err)
		if diff := cmp.Diff(want, f.Jobs[0].Rename); diff != "" || !f.Jobs[0].Cast {
			t.Error(name, diff)
		}
	}
}
