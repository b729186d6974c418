import pytest

from jobsite.core.access.models import User
from jobsite.core.accounts import identities
from jobsite.core.accounts.claims import Claims
from jobsite.core.faults import Conflict, Forbidden, NotFound

VERIFIED = {"email": "analyst@example.com", "email_verified": True}


@pytest.fixture(autouse=True)
def provider_settings(settings, db):
    settings.OIDC_ALLOWED_GROUPS, settings.OIDC_ADMIN_GROUP = ["staff"], "admins"


def claims(**values):
    return Claims({"iss": "https://id.example.com", "sub": "1", "groups": ["staff"], **values})


def sign_in(**values):
    return identities.sign_in(claims(**values))


def groups_of(user):
    return set(user.groups.values_list("name", flat=True))


def test_nobody_gets_an_account_just_for_being_known_to_the_provider(settings):
    settings.OIDC_ALLOWED_DOMAINS, settings.OIDC_ADMIN_GROUP = ["example.com"], ""
    for values in ({}, VERIFIED | {"email_verified": "false"}, VERIFIED | {"email": "a@not-example.com"}):
        with pytest.raises(Forbidden):
            sign_in(groups=["", "other"], **values)
    with pytest.raises(NotFound):
        identities.sign_in(claims(groups=[]), "a made-up invitation")
    assert not User.objects.exists()
    assert sign_in(groups=[], **VERIFIED).username == "analyst"


@pytest.mark.parametrize("issuer", ["https://accounts.google.com", "accounts.google.com"])
def test_a_personal_google_account_with_a_company_address_gets_no_account_and_finds_none(settings, issuer):
    settings.OIDC_ALLOWED_DOMAINS = ["example.com"]
    for organisation in ({}, {"hd": "elsewhere.example"}):
        with pytest.raises(Forbidden):
            sign_in(iss=issuer, groups=[], **VERIFIED, **organisation)
    existing = User.objects.create(username="existing", email=VERIFIED["email"], email_trusted=True)
    with pytest.raises(Forbidden):
        sign_in(iss=issuer, groups=[], **VERIFIED)
    assert sign_in(iss=issuer, groups=[], hd="Example.com", **VERIFIED) == existing
    assert claims(iss=issuer, email="a@gmail.com", email_verified=True).verified_email == "a@gmail.com"


def test_an_address_counts_only_with_the_word_of_the_same_answer():
    who, other = {"iss": "https://id.example.com", "sub": "1"}, {"sub": "1", "email": "other@example.com"}
    for word in (True, "1", "True"):
        assert (
            Claims.of(who | {"email": "a@example.com", "xms_edov": word}, other, {}).verified_email == "a@example.com"
        )
    assert not Claims.of(who | {"xms_edov": True}, other, {}).verified_email
    assert not Claims.of(who | {"xms_edov": True}, other | {"email_verified": False}, {}).verified_email


@pytest.mark.parametrize("claim", ["realm_access.roles", "resource_access.jobs.example.com.roles"])
def test_keycloaks_roles_are_read_from_the_same_users_access_token(settings, claim):
    settings.OIDC_GROUPS_CLAIM = claim
    who, roles = {"iss": "https://id.example.com", "sub": "1"}, {"roles": ["staff"]}
    token = who | {"realm_access": roles, "resource_access": {"jobs.example.com": roles}}
    assert Claims.of(who, who, token).groups == {"staff"}
    assert Claims.of(who, who, token | {"sub": "2"}).groups == Claims.of(who, who, {}).groups == set()


def test_a_name_or_an_unverified_address_takes_over_no_account(api, site_admin):
    api(site_admin).put("/users/analyst", {"email": VERIFIED["email"]})
    user = sign_in(preferred_username="Analyst", email=VERIFIED["email"])
    assert (user.username, user.email, user.has_usable_password()) == ("Analyst-2", "", False)


def test_a_verified_address_finds_the_account_to_which_an_admin_gave_it_but_only_once(api, site_admin):
    api(site_admin).put("/users/existing", {"email": VERIFIED["email"]})
    assert sign_in(groups=[], **VERIFIED).username == sign_in(email="renamed@example.com").username == "existing"
    assert sign_in(sub="2", **VERIFIED).username == "analyst"


def test_an_account_that_only_claims_an_address_does_not_catch_its_owner(analyst):
    assert sign_in(**VERIFIED) != analyst


def test_the_same_subject_at_another_provider_is_another_person():
    assert sign_in() != sign_in(iss="https://other.example.com")


def test_an_identity_is_connected_to_one_user_and_a_user_to_one_identity(analyst, outsider):
    identities.connect(analyst, claims())
    assert sign_in() == analyst
    for user, subject in ((outsider, "1"), (analyst, "2")):
        with pytest.raises(Conflict):
            identities.connect(user, claims(sub=subject))


def test_a_deactivated_user_stays_out(api, site_admin):
    api(site_admin).put(f"/users/{sign_in()}", {"active": False})
    with pytest.raises(Forbidden):
        sign_in()


def test_groups_follow_the_claim_and_those_given_by_hand_stay(api, site_admin):
    user = sign_in(groups=["staff", "/sales", "no/name", 7])
    api(site_admin).put("/groups/by-hand", {"members": [user.username]})
    assert groups_of(sign_in(groups=["sales", "by-hand"])) == {"sales", "by-hand"}
    assert groups_of(sign_in(groups=None)) == {"by-hand"}


def test_a_membership_that_an_admin_takes_away_and_gives_again_is_the_admins(api, site_admin):
    user = sign_in()
    for members in ([], [user.username]):
        api(site_admin).put("/groups/staff", {"members": members})
    assert groups_of(sign_in(groups=[])) == {"staff"}


@pytest.mark.parametrize("values", [{"realm.roles": "staff"}, {"realm": {"roles": ["staff"]}}])
def test_the_claim_may_be_nested_or_one_name(settings, values):
    settings.OIDC_GROUPS_CLAIM = "realm.roles"
    assert groups_of(sign_in(groups=["other"], **values)) == {"staff"}


def test_the_admin_group_makes_and_unmakes_only_its_own_admins(api, site_admin):
    assert [sign_in(groups=groups).is_superuser for groups in (["admins"], [])] == [True, False]
    api(site_admin).put("/users/user", {"admin": True})
    assert [sign_in(groups=groups).is_superuser for groups in (["admins"], [])] == [True, True]
