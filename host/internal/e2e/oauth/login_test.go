package oauth

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/wire"
)

func TestALoginLastsUntilLogoutAndOnlyForItsURL(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			i := newIssuer(t)
			s, other := guard(t, kind, i), guard(t, kind, i)
			dir := e2e.Dir(t, agent(s.URL))
			run(t, dir, 1, askLogin, "call", "echo")
			login(t, dir)
			run(t, dir, 0, "{}", "call", "echo")
			expect(t, "the scope", i.lastPage().Get("scope"), "read")
			if info, err := os.Stat(dir + "/.belay/state.db"); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != 0o600) {
				t.Errorf("the store is not for its owner only: %v, %v", info, err)
			}

			other.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("another URL got a request") })
			run(t, e2e.Dir(t, agent(other.URL)), 1, askLogin, "call", "echo", "--state", dir+"/.belay")
			run(t, dir, 0, "", "logout", "crm")
			run(t, dir, 1, askLogin, "call", "echo")
		})
	}
}

func TestARunningHostTakesUpALoginAndAStepUp(t *testing.T) {
	i := newIssuer(t)
	s := guard(t, modern, i)
	dir := e2e.Dir(t, agent(s.URL))
	c := dial(t, dir)
	says(t, c.Call("echo", "{}"), askLogin)
	login(t, dir, "--scope", "extra")
	e2e.Eventually(t, "the server is back", func() bool { return works(c) })

	s.change(func() { s.scope = "write" })
	says(t, c.Call("echo", "{}"), askLogin)
	login(t, dir)
	expect(t, "the scope", i.lastPage().Get("scope"), "extra read write")
	echo(t, c)

	i.revoke("")
	says(t, c.Call("echo", "{}"), "invalid_grant: "+askLogin)
	asked := len(i.asked())
	says(t, c.Call("echo", "{}"), askLogin)
	expect(t, "token requests after the login has ended", len(i.asked()), asked)
}

func TestTwoProcessesRefreshOnce(t *testing.T) {
	i := newIssuer(t)
	s := guard(t, modern, i)
	dir := e2e.Dir(t, agent(s.URL))
	login(t, dir)
	a, b := dial(t, dir), dial(t, dir)
	crowd(t, 1, a, b)
	for round := 1; round <= 3; round++ {
		i.at("/token", func(http.ResponseWriter, *http.Request) bool {
			e2e.Eventually(t, "every call is waiting", func() bool { return s.refusedCalls() == 20*round })
			return false
		})
		i.revoke("access")
		crowd(t, 10, a, b)
		expect(t, "token requests", len(i.asked()), 1+round)
	}
	expect(t, "calls that ran", len(s.Received(wire.CallTool)), 62)
}

func TestALoginOutlastsAnOutageOfItsIssuer(t *testing.T) {
	i := newIssuer(t)
	dir := e2e.Dir(t, agent(guard(t, modern, i).URL))
	login(t, dir)
	i.revoke("access")
	i.at("/token", func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true })
	run(t, dir, 1, "its login cannot be refreshed: the token endpoint answered HTTP 502", "call", "echo")
	i.change(func() { i.before = nil })
	run(t, dir, 0, "{}", "call", "echo")
}

func TestANewIssuerGetsNothingOfTheOldOne(t *testing.T) {
	i, other := newIssuer(t), newIssuer(t)
	s := guard(t, modern, i)
	redirect := "http://" + e2e.FreeAddress(t) + "/back"
	registered, named := e2e.Dir(t, agent(s.URL)), e2e.Dir(t, agent(s.URL, client, set("issuer", i.URL), set("redirect_url", redirect)))
	login(t, registered, "--scope", "old")
	login(t, named)
	expect(t, "the client and its redirect", i.lastPage().Get("client_id")+i.lastPage().Get("redirect_uri"), "belay"+redirect)

	s.change(func() { s.issuer = other })
	run(t, registered, 1, askLogin, "call", "echo")
	run(t, named, 1, askLogin, "call", "echo")
	run(t, named, 1, "not the issuer in its oauth block", "login", "crm")
	expect(t, "requests to the new issuer", len(other.asked()), 0)

	login(t, registered)
	expect(t, "the client and its scope", other.lastPage().Get("client_id")+other.lastPage().Get("scope"), other.URL+"read")
	run(t, registered, 0, "{}", "call", "echo")
}

func TestAWrongAnswerInTheBrowserIsNotUsed(t *testing.T) {
	i := newIssuer(t)
	dir := e2e.Dir(t, agent(guard(t, modern, i).URL))
	for answer, want := range map[string]string{
		"code=1":                                 "as its issuer (iss)",
		"code=1&iss=" + i.URL + "/":              "as its issuer (iss)",
		"error=access_denied&iss=other":          "as its issuer (iss)",
		"error=access_denied%1B[2J&iss=" + i.URL: `the issuer refused: "access_denied\x1b[2J"`,
	} {
		i.at("/authorize", func(w http.ResponseWriter, r *http.Request) bool {
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?state="+r.FormValue("state")+"&"+answer, http.StatusFound)
			return true
		})
		run(t, dir, 1, want, "login", "crm")
	}
	expect(t, "token requests", len(i.asked()), 0)
}

func TestUnsafeMetadataEndsALogin(t *testing.T) {
	i := newIssuer(t)
	dir := e2e.Dir(t, agent(guard(t, modern, i).URL))
	for members, want := range map[string]string{
		`"code_challenge_methods_supported":["plain"]`:                                            "PKCE with S256",
		`"code_challenge_methods_supported":["S256"],"authorization_endpoint":"app://localhost/"`: "no web page",
		`"code_challenge_methods_supported":["S256"],"authorization_endpoint":"` + i.URL + `"`:    "set client_id and issuer",
	} {
		i.at("/.well-known/oauth-authorization-server", func(w http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprintf(w, `{"issuer":%q,%s}`, i.URL, members)
			return true
		})
		run(t, dir, 1, want, "login", "crm")
	}
}

func TestThePrintedURLLogsInAndAStrayRequestDoesNot(t *testing.T) {
	i := newIssuer(t)
	belay := e2e.Start(t, e2e.Command(t, e2e.Dir(t, agent(guard(t, modern, i).URL)), "login", "crm", "--no-browser"))
	belay.WaitLog("\n\n", 2)
	page, _ := url.Parse(regexp.MustCompile(`http://\S+`).FindString(belay.Log()))
	visit := func(address string) int {
		response, err := http.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		return response.StatusCode
	}
	expect(t, "the status of a stray request", visit(page.Query().Get("redirect_uri")+"?state=guess&code=1"), http.StatusBadRequest)
	expect(t, "the status of the login", visit(page.String()), http.StatusOK)
	<-belay.Done
	expect(t, "the exit status", belay.ProcessState.ExitCode(), 0)
}

func TestLoginSaysWhatIsWrongWithItsCommandLine(t *testing.T) {
	s := guard(t, modern, newIssuer(t))
	dir := e2e.Dir(t, agent(s.URL, credentials, client, set("issuer", s.issuer.URL))+"agent \"b\" {\n"+s.Block("crm", "")+"}\n")
	run(t, dir, 2, `no server "erp"`, "login", "erp")
	run(t, dir, 2, "choose one with -a", "login", "crm")
	run(t, dir, 2, `its grant is "client_credentials"`, "login", "crm", "-a", "a")
	run(t, dir, 2, "add oauth {}", "login", "crm", "-a", "b")
	run(t, dir, 2, "would be lost", "login", "crm", "--state", "temp")
	run(t, e2e.Dir(t, agent(s.URL, "issuer = env.BELAY_NOT_SET")), 2, "BELAY_NOT_SET", "login", "crm")
}
