"""The parts of a surface. Each function takes the samples, and yields subjects with their traits."""

from released import answers, command_line, python_api, web

PARTS = {
    "commands": command_line.commands,
    "exit-codes": command_line.exit_codes,
    "results": command_line.results,
    "routes": web.routes,
    "responses": web.responses,
    "metrics": web.metrics,
    "schemas": answers.schemas,
    "answers": answers.real_keys,
    "python": python_api.exports,
    "views": python_api.views,
}
