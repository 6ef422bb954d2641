from reprise.ui.session.commands.table import BY_NAME


def test_a_flag_inside_a_rule_is_no_option_of_the_command():
    words = "revoke execute(rm -f build)"
    assert BY_NAME["approvals"].checked(words) == words
