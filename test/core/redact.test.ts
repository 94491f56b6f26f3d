import { expect, test } from "vitest";
import { redactSecrets } from "../../src/core/base/log";

test.each([
  ["SECRET_KEY=§", "django-insecure-k2(x#9z"],
  ["DB_PASS=§", "swordfish"],
  ["DB_PASS=§", "pw"],
  ["APP_KEY=§\nAPP_DEBUG=true", "base64:c2VjcmV0c2VjcmV0Cg=="],
  ["export STRIPE_KEY='§'", "abcdefgh"],
  ["SECRET_KEY_BASE=§", "0f3a9c"],
  ["PGPASSWORD=§ psql", "secret"],
  ["MYSQL_PWD=§", "hunter2"],
  ["AWS_SECRET_ACCESS_KEY = §", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"],
  ['SECRET_KEY = "§"', "a;b&c,d"],
  ['password: "§"', "correct horse battery"],
  ["db:\r\n  password: §\r\n  host: localhost", "changeme"],
  ["token: §", "abcdefgh"],
  ["the password: § works", "hunter2"],
  ['{"client_secret":"§","id":1}', "abcdefgh"],
  ['{"text":"A=1\\nDB_PASS=§\\nB=2"}', "swordfish"],
  ['config["api_key"] = "§"', "abcdefgh"],
  ["redis://:§@host:6379/0", "pw"],
  ["postgres://me:§@host/db", "p@ss:word"],
  ["https://host/a?access_token=§&page=2", "abcdefgh"],
  ["Server=db;Pwd=§;Database=a", "swordfish"],
  ["mysql --password § -h db", "x"],
  ["mysql --password=§ -h db", "swordfish"],
  ["mysql -u root -p§ app", "swordfish"],
  ["tool --api-key '§'", "abcdefgh"],
  ["curl -s -u me:§ localhost", "swordfish"],
  ["X-Api-Key: §", "a1b2c3d4e5"],
  ["Authorization: Bearer §", "abcdefghijkl"],
  ["send Basic § with it", "dXNlcjpwYXNz"],
  ["//registry.example/:_authToken=§", "abcdefgh"],
  ["TOKEN=§ next", "a1".repeat(500)],
])("masks the secret in %j", (template, secret) => {
  const expected = template.replace("§", "[redacted]");
  expect(redactSecrets(template.replace("§", secret))).toBe(expected);
  expect(redactSecrets(expected)).toBe(expected);
});

test.each([
  "The API uses Basic authentication, and the CSRF token: refresh it",
  "Bearer authentication needs a header. Basic TypeScript is enough.",
  "The secret: always run the tests first.",
  "Pass the --password flag, or --token <value>, or --password-stdin.",
  "const token = await f()",
  "const token = getToken();",
  "const apiKey = process.env.API_KEY;",
  "this.password = password;",
  "token = lexer.next",
  "token = tokens[0]",
  "connect(password=password, token=value)",
  "function run(token: CancellationToken, password: string) {}",
  "interface A {\n  token: string\n  secret: Uint8Array;\n}",
  'if (token === "abcd" || password == other) {}',
  'const errors = { password: "Password is required" };',
  'const STORAGE_KEY = "theme";',
  'SECRET_KEY = os.environ["SECRET_KEY"]',
  'API_KEY=os.getenv("API_KEY")',
  "DB_PASS=$DB_PASS TOKEN=${TOKEN} API_KEY= run",
  "token: ${{ secrets.GITHUB_TOKEN }}",
  "postgres://user:${PASSWORD}@host/db",
  "http://localhost:3000/@scope/name",
  "PWD=/home/me OLDPWD=/tmp",
  "--- PASS: TestParse2 (0.00s)\npass: 1234",
  "max_tokens=4096 key=name1234 bypass=enabled",
  "Token::Identifier1 and token => token.value",
  "npm_package_engines_node18",
])("leaves %j unchanged", (text) => expect(redactSecrets(text)).toBe(text));

// At quadratic cost, none of these would finish within the test timeout.
test.each([
  "token=f(",
  "token: ",
  "a",
  "key",
  "://a:",
  "Bearer ",
  "curl ",
  "mysql ",
  "--token ",
  "eyJ",
  "sk-",
  'pass"',
])("keeps the text after 1 MB of %j", (unit) =>
  expect(redactSecrets(`${unit.repeat(1_000_000 / unit.length)}\nthe end`)).toMatch(/\nthe end$/),
);
